from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView
from annotator.api.jobs import JobSerializer, accepted
from annotator.api.model_jobs import ModelJobSerializer, with_model
from annotator.domain.mirror import assessments, critiques, mirror_training
from annotator.domain.verifiers.verifiers import find_verifier
from annotator.models.mirror import Assessment


class MirrorTrainingSerializer(ModelJobSerializer):
    pilot = token_cap = None  # type: ignore[assignment]
    name = serializers.SlugField(max_length=80)
    settings = serializers.DictField(required=False, help_text="A training preset, and what differs from it.")
    prompt = serializers.CharField(required=False, allow_blank=True)
    max_tokens = serializers.IntegerField(required=False)


class AssessSerializer(ModelJobSerializer):
    model = None  # type: ignore[assignment]
    verifier = serializers.CharField()
    checks = serializers.IntegerField(required=False)
    beta = serializers.FloatField(required=False)
    limit = serializers.IntegerField(required=False)


class AssessmentSerializer(serializers.ModelSerializer[Assessment]):
    verifier = serializers.CharField(source="verifier.name")
    on_right = serializers.FloatField(source="accuracy.on_right", allow_null=True)
    on_wrong = serializers.FloatField(source="accuracy.on_wrong", allow_null=True)
    objection = serializers.CharField()

    class Meta:
        model = Assessment
        fields = (
            "id",
            "verifier",
            "on_right",
            "on_wrong",
            "objection",
            "beta",
            "tau",
            "comparison",
            "promoted_at",
        )


class TrainSolver(ProjectView):
    @extend_schema(request=MirrorTrainingSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        options = with_model(self.project, self.parse(MirrorTrainingSerializer))
        return accepted(mirror_training.start_solver_training(**options, by=self.user))


class TrainMirror(ProjectView):
    @extend_schema(request=MirrorTrainingSerializer, responses={202: JobSerializer})
    def post(self, request: Request, id: int) -> Response:
        found = critiques.find_set(self.project, id)
        options = with_model(self.project, self.parse(MirrorTrainingSerializer))
        return accepted(mirror_training.start_verifier_training(**options, critiques=found, by=self.user))


class Assessments(ProjectView):
    @extend_schema(responses=AssessmentSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(assessments.list_assessments(self.project), AssessmentSerializer)

    @extend_schema(request=AssessSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        options = self.parse(AssessSerializer)
        verifier = find_verifier(self.project, options.pop("verifier"))
        return accepted(assessments.start_assessment(verifier, **options, by=self.user))


class PromoteAssessed(ProjectView):
    @extend_schema(request=None, responses=AssessmentSerializer)
    def post(self, request: Request, id: int) -> Response:
        assessments.promote_assessed(found := assessments.find_assessment(self.project, id))
        return Response(AssessmentSerializer(found).data)


urlpatterns = [
    path(f"{P}solvers/", TrainSolver.as_view()),
    path(f"{P}critique-sets/<int:id>/train/", TrainMirror.as_view()),
    path(f"{P}assessments/", Assessments.as_view()),
    path(f"{P}assessments/<int:id>/promote/", PromoteAssessed.as_view()),
]
