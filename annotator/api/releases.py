from django.http.response import HttpResponseBase
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView
from annotator.api.exports import FileView, SubsetSerializer, a_file, one_of
from annotator.api.jobs import JobSerializer, accepted
from annotator.domain.bench import releases
from annotator.downloads import send
from annotator.models.bench import Release


class ReleaseSerializer(serializers.ModelSerializer[Release]):
    solutions = serializers.IntegerField(source="facts.solutions")
    sha256 = serializers.CharField(help_text="Of the JSON Lines file.")

    class Meta:
        model = Release
        fields = ("name", "solutions", "sha256", "checksums", "facts", "created_at")


class NewReleaseSerializer(serializers.Serializer[None]):
    name = serializers.CharField()
    include_imported = serializers.BooleanField(default=False, help_text="The card then says so.")
    license = serializers.CharField(
        default="unknown", help_text="An id on the Hugging Face Hub, such as cc-by-4.0."
    )
    notes = serializers.CharField(
        default="", allow_blank=True, max_length=20_000, help_text="Markdown for the card."
    )


class Releases(ProjectView):
    serves_releases = True

    @extend_schema(responses=ReleaseSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(releases.list_releases(self.project), ReleaseSerializer)

    @extend_schema(request=NewReleaseSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Freeze the bench split's agreed and adjudicated labels."""
        return accepted(
            releases.start_release(self.project, by=self.user, **self.parse(NewReleaseSerializer))
        )


class ReleaseDetail(ProjectView):
    serves_releases = True

    @extend_schema(responses=ReleaseSerializer)
    def get(self, request: Request, name: str) -> Response:
        return Response(ReleaseSerializer(releases.find_release(self.project, name)).data)


class ReleaseFile(FileView):
    serves_releases = True

    @extend_schema(
        operation_id="releases_download",
        parameters=[one_of("extension", releases.DOWNLOADS), SubsetSerializer],
        responses=a_file(),
    )
    def get(self, request: Request, name: str, extension: str) -> HttpResponseBase:
        """A release's records, its card (`md`) or its Hub folder (`zip`). A whole file's ETag is its SHA-256."""
        release = releases.find_release(self.project, name)
        filters = self.parse(SubsetSerializer, request.query_params)
        return send(request, releases.export_release(release, extension, **filters))


urlpatterns = [
    path(f"{P}releases/", Releases.as_view()),
    path(f"{P}releases/<str:name>/", ReleaseDetail.as_view()),
    path(f"{P}releases/<str:name>.<slug:extension>", ReleaseFile.as_view()),
]
