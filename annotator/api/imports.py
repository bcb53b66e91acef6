import json
from typing import Any

from django.http.response import HttpResponseBase
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import parsers, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView
from annotator.api.exports import FileView, a_file
from annotator.api.jobs import JobSerializer, accepted
from annotator.api.structs import reply
from annotator.domain.corpus import imports
from annotator.domain.errors import Refused
from annotator.downloads import send
from annotator.models.corpus import Split
from learning.records import Mapping, NeedsMapping, limits, parse_mapping


class ImportSerializer(serializers.Serializer[None]):
    file = serializers.FileField(
        required=False, help_text="JSON, JSON Lines, CSV, TSV, Parquet, or gzip of text."
    )
    dataset = serializers.CharField(
        required=False,
        max_length=1000,
        help_text="In place of a file, for site admins: `owner/name[:config[:split]]` on the Hugging Face Hub, "
        "or a path on the server.",
    )
    split = serializers.ChoiceField(Split.values, required=False, allow_blank=True, allow_null=True)
    labels = serializers.ChoiceField(["keep", "ignore", "gold"], default="keep")
    skip_bad_rows = serializers.BooleanField(default=False)
    hold_out = serializers.BooleanField(
        default=False, help_text="Move a known, unused `train` problem to the held-out split that is named."
    )
    source = serializers.CharField(  # type: ignore[assignment]
        default="",
        allow_blank=True,
        max_length=limits.NAME_LENGTH,
        help_text="The credit on a release's card.",
    )
    mapping = serializers.JSONField(default=dict, help_text='Such as `{"steps": "lines", "first_step": 1}`.')

    def validate_mapping(self, given: Any) -> Mapping:
        try:
            return parse_mapping(given if isinstance(given, str) else json.dumps(given))
        except NeedsMapping as error:
            raise serializers.ValidationError(str(error)) from None

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        if ("file" in data) == ("dataset" in data):
            raise serializers.ValidationError(
                {"file": "Send a file as multipart form data, or name a dataset."}
            )
        return data | {"split": data.get("split") or None}


class Imports(ProjectView):
    parser_classes = (parsers.MultiPartParser, parsers.JSONParser)

    @extend_schema(responses=JobSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The project's import jobs."""
        return self.page(imports.list_imports(self.project), JobSerializer)

    @extend_schema(request=ImportSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Import a file, all of it or nothing. The job's result has `added` and `duplicates`."""
        given = self.parse(ImportSerializer)
        if "file" in given:
            upload = imports.keep_upload(self.project, given.pop("file"))
        else:
            upload = imports.name_dataset(self.project, given.pop("dataset"), self.user)
        return accepted(imports.start_import(upload, imports.Options(**given), self.user))


class ImportPreview(ProjectView):
    parser_classes = (parsers.MultiPartParser,)

    @extend_schema(request=ImportSerializer, responses=imports.Preview)
    def post(self, request: Request) -> Response:
        """What an import with the same body would make of the file's first rows. Nothing is kept."""
        given = self.parse(ImportSerializer)
        if "file" not in given:
            raise Refused("Only an uploaded file has a preview.", field="file")
        return reply(imports.preview_file(self.project, given.pop("file"), imports.Options(**given)))


class BadRows(FileView):
    @extend_schema(responses=a_file("application/x-ndjson"))
    def get(self, request: Request, id: int) -> HttpResponseBase:
        """The `row`, `cause` and `content` of each row that an import could not read."""
        return send(request, imports.export_bad_rows(self.project, id))


urlpatterns = [
    path(f"{P}imports/", Imports.as_view()),
    path(f"{P}imports/preview/", ImportPreview.as_view()),
    path(f"{P}imports/<int:id>/bad-rows.jsonl", BadRows.as_view()),
]
