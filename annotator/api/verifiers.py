from typing import Any

from django.http.response import HttpResponseBase
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView
from annotator.api.exports import FileView, a_file
from annotator.api.jobs import JobSerializer, accepted
from annotator.api.model_jobs import ModelJobSerializer, with_model
from annotator.domain.access import require_site_admin
from annotator.domain.training.training import start_training
from annotator.domain.verifiers import verifier_exports, verifiers
from annotator.domain.verifiers.endpoints import find_unreachable
from annotator.downloads import send
from annotator.models.verifiers import LanguageModel, Verifier


class NewModelSerializer(serializers.Serializer[None]):
    name = serializers.SlugField(max_length=100)
    model = serializers.CharField(help_text="A hub name, a folder, or the name that the endpoint serves.")
    endpoint = serializers.CharField(
        default="", allow_blank=True, allow_null=True, help_text="It ends in /v1."
    )
    endpoints = serializers.ListField(child=serializers.CharField(), default=list, help_text="More replicas.")
    api_key = serializers.CharField(default="", allow_blank=True)
    base = serializers.CharField(
        default="", allow_blank=True, help_text="The weights that the endpoint serves, to train from."
    )

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        if endpoint := body.pop("endpoint"):
            body["endpoints"] = [endpoint, *body["endpoints"]]
        return body


class NewVerifierSerializer(NewModelSerializer):
    kind = serializers.ChoiceField(Verifier.Kind.choices, required=False)
    prompt = serializers.CharField(required=False, allow_blank=True, trim_whitespace=False)
    sampling = serializers.DictField(required=False)
    with_reference = serializers.BooleanField(required=False)


class LanguageModelSerializer(serializers.ModelSerializer[LanguageModel]):
    trainable = serializers.BooleanField()

    class Meta:
        model = LanguageModel
        fields = ("name", "source", "base", "endpoints", "trainable", "created_at")


class VerifierSerializer(serializers.ModelSerializer[Verifier]):
    model = LanguageModelSerializer()
    parent = serializers.CharField(allow_null=True)  # type: ignore[assignment]
    current = serializers.BooleanField()
    validation_f1 = serializers.FloatField(allow_null=True)
    bench_f1 = serializers.FloatField(allow_null=True)
    trained_f1 = serializers.FloatField(allow_null=True, help_text="Its first score on validation.")

    class Meta:
        model = Verifier
        fields = (
            *("name", "kind", "current", "model", "prompt", "sampling", "with_reference", "parent", "job"),
            *("validation_f1", "bench_f1", "trained_f1", "provenance", "created_at"),
        )


class ConnectionSerializer(serializers.Serializer[None]):
    faults = serializers.ListField(child=serializers.CharField())


class NewTrainingSerializer(ModelJobSerializer):
    model = serializers.CharField(required=False, help_text="A registered model to start from.")
    verifier = serializers.SlugField(required=False, help_text="The current one by default.")
    name = serializers.SlugField(required=False, max_length=100)
    settings = serializers.DictField(required=False, help_text="A preset, and what differs from it.")
    rehearse = serializers.BooleanField(required=False)


class RegistryView(ProjectView):
    def show(self, name: str, status: int = 200) -> Response:
        return Response(VerifierSerializer(verifiers.find_verifier(self.project, name)).data, status=status)


class Models(ProjectView):
    @extend_schema(responses=LanguageModelSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(self.project.language_models.all(), LanguageModelSerializer)

    @extend_schema(request=NewModelSerializer, responses={201: LanguageModelSerializer})
    def post(self, request: Request) -> Response:
        """Register a model that summarizes, solves, teaches or critiques. For site admins."""
        require_site_admin(self.user, "name a model")
        body = self.parse(NewModelSerializer)
        model = verifiers.register_model(self.project, source=body.pop("model"), **body)
        return Response(LanguageModelSerializer(model).data, status=201)


class Connection(ProjectView):
    @extend_schema(responses=ConnectionSerializer)
    def get(self, request: Request, name: str) -> Response:
        """Ask each of the model's endpoints whether it is up. Nothing is generated."""
        return Response({"faults": find_unreachable(verifiers.find_model(self.project, name))})


class Verifiers(RegistryView):
    @extend_schema(responses=VerifierSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(verifiers.list_verifiers(self.project), VerifierSerializer)

    @extend_schema(request=NewVerifierSerializer, responses={201: VerifierSerializer})
    def post(self, request: Request) -> Response:
        """Register a verifier. `model` may be a registered model's name. Any other takes a site admin."""
        added = verifiers.add_verifier(self.project, **self.parse(NewVerifierSerializer), by=self.user)
        return self.show(added.name, 201)


class VerifierDetail(RegistryView):
    @extend_schema(responses=VerifierSerializer)
    def get(self, request: Request, name: str) -> Response:
        return self.show(name)


class Promote(RegistryView):
    @extend_schema(request=None, responses=VerifierSerializer)
    def post(self, request: Request, name: str) -> Response:
        verifiers.promote_verifier(verifiers.find_verifier(self.project, name))
        return self.show(name)


class RollBack(RegistryView):
    @extend_schema(request=None, responses=VerifierSerializer)
    def post(self, request: Request, name: str) -> Response:
        """Undo the current verifier's promotion. The answer is the one that is current again."""
        return self.show(verifiers.roll_back(verifiers.find_verifier(self.project, name)).name)


class Export(FileView):
    @extend_schema(responses=a_file("application/x-tar"))
    def get(self, request: Request, name: str) -> HttpResponseBase:
        """The Hugging Face folder that the last export made, as a tar file."""
        return send(request, verifier_exports.download_export(verifiers.find_verifier(self.project, name)))

    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request, name: str) -> Response:
        return accepted(verifier_exports.start_export(verifiers.find_verifier(self.project, name), self.user))


class Trainings(ProjectView):
    @extend_schema(request=NewTrainingSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Train on the labels so far, outside a round, or rehearse."""
        body = self.parse(NewTrainingSerializer)
        if "verifier" in body:
            body["verifier"] = verifiers.find_verifier(self.project, body["verifier"])
        options = with_model(self.project, body) if "model" in body else body
        return accepted(start_training(self.project, self.user, **options))


ONE = f"{P}verifiers/<slug:name>/"
urlpatterns = [
    path(f"{P}models/", Models.as_view()),
    path(f"{P}models/<slug:name>/connection/", Connection.as_view()),
    path(f"{P}verifiers/", Verifiers.as_view()),
    path(ONE, VerifierDetail.as_view()),
    path(f"{ONE}promote/", Promote.as_view()),
    path(f"{ONE}rollback/", RollBack.as_view()),
    path(f"{ONE}export/", Export.as_view()),
    path(f"{P}trainings/", Trainings.as_view()),
]
