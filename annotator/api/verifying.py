from typing import Any

from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView
from annotator.api.exports import FileView, a_file, one_of
from annotator.api.jobs import JobSerializer, accepted
from annotator.domain.errors import Refused
from annotator.domain.verifiers import audits, evaluations, judgements, votings
from annotator.domain.verifiers.verifiers import find_verifier
from annotator.downloads import send
from annotator.models.corpus import Split
from annotator.models.verifications import Evaluation
from annotator.models.verifiers import Verifier
from learning.answering import METHODS
from learning.records import MEDIA_TYPES
from learning.sampling import MOST_SAMPLES


class SamplingSerializer(serializers.Serializer[None]):
    verifier = serializers.SlugField(required=False, help_text="The current one by default.")
    samples = serializers.IntegerField(min_value=1, max_value=MOST_SAMPLES, required=False)
    exhaustive = serializers.BooleanField(default=False)


class VerifierJobSerializer(SamplingSerializer):
    token_cap = serializers.IntegerField(min_value=1, max_value=10**15, required=False, allow_null=True)
    pilot = serializers.BooleanField(default=False)


class NewEvaluationSerializer(VerifierJobSerializer):
    split = serializers.ChoiceField(Split.choices, required=False)
    reference = serializers.ChoiceField(["without", "with", "both"], required=False)


class NewAuditSerializer(VerifierJobSerializer):
    subset = serializers.CharField(required=False, allow_blank=True)
    generator = serializers.CharField(required=False, allow_blank=True)
    expert_sample = serializers.IntegerField(min_value=0, max_value=10_000, required=False)


class NewVoteSerializer(VerifierJobSerializer):
    split = serializers.ChoiceField(Split.choices, required=False)
    method = serializers.ChoiceField(METHODS, required=False)
    beta = serializers.FloatField(min_value=0, max_value=100, required=False)
    abstain_below = serializers.FloatField(min_value=0, max_value=1, required=False)


class VerifySerializer(SamplingSerializer):
    problem = serializers.CharField()
    steps = serializers.ListField(child=serializers.CharField(allow_blank=True), default=list)
    response = serializers.CharField(default="", allow_blank=True)
    reference_answer = serializers.CharField(default="", allow_blank=True)
    reference_solution = serializers.CharField(default="", allow_blank=True)


class JudgementSerializer(serializers.Serializer[None]):
    verifier = serializers.CharField()
    correct = serializers.BooleanField(allow_null=True)
    first_error = serializers.IntegerField(allow_null=True)
    pass_share = serializers.FloatField(allow_null=True)
    passes = serializers.IntegerField()
    steps = serializers.ListField(child=serializers.DictField())
    verifications = serializers.ListField(child=serializers.DictField())


class EvaluationSerializer(serializers.ModelSerializer[Evaluation]):
    verifier = serializers.CharField(source="verifier.name")

    class Meta:
        model = Evaluation
        fields = ("id", "verifier", "split", "with_reference", "report", "job", "created_at")


class VerifierView(ProjectView):
    def read(self, shape: type[SamplingSerializer]) -> tuple[Verifier, dict[str, Any]]:
        body = self.parse(shape)
        name = body.pop("verifier", None)
        verifier = find_verifier(self.project, name) if name else self.project.current_verifier
        if verifier is None:
            raise Refused(f"{self.project} has no current verifier. Name one.", field="verifier")
        return verifier, body


class Verify(VerifierView):
    @extend_schema(request=VerifySerializer, responses={200: JudgementSerializer, 202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Verify one solution. A verifier with local weights answers with a job, whose result is the same."""
        verifier, body = self.read(VerifySerializer)
        options = {name: body.pop(name) for name in ("samples", "exhaustive") if name in body}
        solution = judgements.read_solution(**body)
        if verifier.model.endpoints:
            return Response(judgements.judge_now(verifier, solution, **options))
        return accepted(judgements.start_judgement(verifier, self.user, solution, **options))


class Evaluations(VerifierView):
    @extend_schema(responses=EvaluationSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(evaluations.list_evaluations(self.project), EvaluationSerializer)

    @extend_schema(request=NewEvaluationSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        verifier, body = self.read(NewEvaluationSerializer)
        return accepted(evaluations.start_evaluation(verifier, self.user, **body))


class Audits(VerifierView):
    @extend_schema(request=NewAuditSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        verifier, body = self.read(NewAuditSerializer)
        return accepted(audits.start_audit(verifier, self.user, **body))


class AuditReport(ProjectView):
    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, id: int) -> Response:
        return Response(audits.report_audit(get_object_or_404(self.project.jobs, pk=id, kind="audit")))


class AuditFile(FileView):
    @extend_schema(
        operation_id="projects_audits_download",
        parameters=[one_of("name", ["findings", "cleaned"])],
        responses=a_file(MEDIA_TYPES["jsonl"]),
    )
    def get(self, request: Request, id: int, name: str) -> HttpResponseBase:
        return send(
            request, audits.export_audit(get_object_or_404(self.project.jobs, pk=id, kind="audit"), name)
        )


class Votes(VerifierView):
    @extend_schema(request=NewVoteSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        verifier, body = self.read(NewVoteSerializer)
        return accepted(votings.start_vote(verifier, self.user, **body))


class VoteFile(FileView):
    @extend_schema(responses=a_file(MEDIA_TYPES["jsonl"]))
    def get(self, request: Request, id: int) -> HttpResponseBase:
        return send(request, votings.export_answers(get_object_or_404(self.project.jobs, pk=id, kind="vote")))


urlpatterns = [
    path(f"{P}verify/", Verify.as_view()),
    path(f"{P}evaluations/", Evaluations.as_view()),
    path(f"{P}audits/", Audits.as_view()),
    path(f"{P}audits/<int:id>/", AuditReport.as_view()),
    path(f"{P}audits/<int:id>/<slug:name>.jsonl", AuditFile.as_view()),
    path(f"{P}votes/", Votes.as_view()),
    path(f"{P}votes/<int:id>/answers.jsonl", VoteFile.as_view()),
]
