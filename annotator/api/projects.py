from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView, View
from annotator.api.structs import reply
from annotator.domain.access import require_site_admin, visible_projects
from annotator.domain.people import people
from annotator.domain.people.projects import update_project
from annotator.domain.rounds import overview
from annotator.models.people import GuidelinesVersion, Project


class NewProjectSerializer(serializers.Serializer[None]):
    slug = serializers.SlugField(max_length=50)
    name = serializers.CharField(max_length=200, required=False, allow_blank=True)


class ProjectSerializer(serializers.ModelSerializer[Project]):
    current_verifier = serializers.CharField(read_only=True, allow_null=True)
    round_settings = serializers.DictField(required=False)

    class Meta:
        model = Project
        fields = (
            *("slug", "name", "guidelines", "guidelines_version", "validation_share", "bench_share"),
            *("round_settings", "current_verifier"),
        )
        read_only_fields = ("slug", "guidelines_version")


class GuidelinesSerializer(serializers.ModelSerializer[GuidelinesVersion]):
    class Meta:
        model = GuidelinesVersion
        fields = ("version", "text", "created_at")


class Projects(View):
    @extend_schema(responses=NewProjectSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(visible_projects(self.user), NewProjectSerializer)

    @extend_schema(request=NewProjectSerializer, responses={201: ProjectSerializer})
    def post(self, request: Request) -> Response:
        require_site_admin(self.user, "create a project")
        project = people.create_project(**self.parse(NewProjectSerializer))
        return Response(ProjectSerializer(project).data, status=201)


class ProjectDetail(ProjectView):
    @extend_schema(responses=ProjectSerializer)
    def get(self, request: Request) -> Response:
        return Response(ProjectSerializer(self.project).data)

    @extend_schema(request=ProjectSerializer, responses=ProjectSerializer)
    def patch(self, request: Request) -> Response:
        changes = ProjectSerializer(data=request.data, partial=True)
        changes.is_valid(raise_exception=True)
        update_project(self.project, **changes.validated_data)
        return Response(ProjectSerializer(self.project).data)


class Guidelines(ProjectView):
    @extend_schema(responses=GuidelinesSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Every version. A PATCH of the project's `guidelines` adds one."""
        return self.page(self.project.guidelines_versions.all(), GuidelinesSerializer)


class ProjectOverview(ProjectView):
    @extend_schema(responses=overview.Overview)
    def get(self, request: Request) -> Response:
        """The next action and what blocks the loop. It asks the endpoints in use whether they are up."""
        survey = overview.survey_project(self.project, overview.list_open_rounds(self.project))
        survey.blockers.extend(overview.find_dead_endpoints(self.project))
        return reply(survey)


urlpatterns = [
    path("projects/", Projects.as_view()),
    path(P, ProjectDetail.as_view()),
    path(f"{P}guidelines/", Guidelines.as_view()),
    path(f"{P}overview/", ProjectOverview.as_view()),
]
