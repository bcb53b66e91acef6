from typing import Any

from django.http.response import HttpResponseBase
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from annotator.api.base import P, ProjectView
from annotator.domain.bench import exports, training_exports
from annotator.downloads import send
from annotator.models.corpus import Split
from learning.records import FORMATS


class FileView(ProjectView):
    """The address names the format, so any Accept header will do. Errors are still JSON."""

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)


def a_file(media_type: str = "*/*") -> dict[Any, Any]:
    return {(200, media_type): bytes, 304: None}


def one_of(name: str, choices: Any) -> OpenApiParameter:
    return OpenApiParameter(name, str, OpenApiParameter.PATH, enum=list(choices))


class SubsetSerializer(serializers.Serializer[None]):
    subset = serializers.CharField(default="", allow_blank=True)


class LabelFilterSerializer(SubsetSerializer):
    split = serializers.ChoiceField(Split.values, default="", allow_blank=True)


class LabelsFile(FileView):
    @extend_schema(
        tags=["labels"], parameters=[one_of("extension", FORMATS), LabelFilterSerializer], responses=a_file()
    )
    def get(self, request: Request, extension: str) -> HttpResponseBase:
        """Every current label as a native record, streamed."""
        filters = self.parse(LabelFilterSerializer, request.query_params)
        return send(request, exports.export_labels(self.project, extension, **filters))


class TrainingFile(FileView):
    @extend_schema(
        parameters=[one_of("shape", training_exports.SHAPES), SubsetSerializer], responses=a_file()
    )
    def get(self, request: Request, shape: str) -> HttpResponseBase:
        """The train split in one of TRL's formats. Its problems count as trained on from then on."""
        filters = self.parse(SubsetSerializer, request.query_params)
        return send(request, training_exports.export_training_set(self.project, shape, **filters))


urlpatterns = [
    path(f"{P}labels.<slug:extension>", LabelsFile.as_view()),
    path(f"{P}training-sets/<slug:shape>.jsonl", TrainingFile.as_view()),
]
