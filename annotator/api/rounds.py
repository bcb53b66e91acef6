from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from msgspec import Struct
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView
from annotator.api.jobs import JobSerializer, ResumeSerializer
from annotator.api.structs import reply
from annotator.domain.labeling.cases import count_cases
from annotator.domain.labeling.figures import RoundFigures, measure_rounds
from annotator.domain.rounds import estimates, rounds
from annotator.domain.rounds.launching import MAX_BUDGET, launch_round, list_warnings, resume_with
from annotator.domain.rounds.progress import Misses, Progress, count_misses, filter_cases, measure_progress
from annotator.models.corpus import Split
from annotator.models.labeling import Case
from annotator.models.rounds import Round


class LaunchSerializer(serializers.Serializer[None]):
    budget = serializers.IntegerField(min_value=1, max_value=MAX_BUDGET)
    strategy = serializers.ChoiceField(Round.Strategy.choices, required=False)
    purpose = serializers.ChoiceField(Split.choices, required=False)
    train = serializers.BooleanField(required=False)
    settings = serializers.DictField(required=False)


class RoundSerializer(serializers.ModelSerializer[Round]):
    job = JobSerializer(allow_null=True)
    verifier = serializers.CharField(allow_null=True)
    trained = serializers.CharField(allow_null=True)

    class Meta:
        model = Round
        fields: tuple[str, ...] = (
            *("number", "state", "paused", "budget", "strategy", "purpose", "train", "settings"),
            *("verifier", "trained", "job", "report", "created_at", "finished_at"),
        )


class RoundDetailSerializer(RoundSerializer):
    counts = serializers.SerializerMethodField()
    warnings = serializers.SerializerMethodField()

    class Meta(RoundSerializer.Meta):
        fields = (*RoundSerializer.Meta.fields, "counts", "warnings")

    def get_counts(self, round: Round) -> dict[str, int]:
        return count_cases(round)

    def get_warnings(self, round: Round) -> list[str]:
        return list_warnings(round)


class RoundCaseSerializer(serializers.ModelSerializer[Case]):
    external_id = serializers.CharField()

    class Meta:
        model = Case
        fields = ("id", "solution", "external_id", "reason", "consistency", "state")


class RoundListFilterSerializer(serializers.Serializer[None]):
    state = serializers.ChoiceField(Round.State.choices, required=False)
    purpose = serializers.ChoiceField(Split.choices, required=False)


class CaseFilterSerializer(serializers.Serializer[None]):
    state = serializers.ChoiceField(Case.State.choices, required=False)
    reason = serializers.ChoiceField(Case.Reason.choices, required=False)


class LabelBudgetSerializer(serializers.Serializer[None]):
    labels = serializers.IntegerField(min_value=1, max_value=MAX_BUDGET)


class RoundProgress(Struct):
    progress: Progress
    figures: RoundFigures
    misses: list[Misses]


class Rounds(ProjectView):
    @extend_schema(parameters=[RoundListFilterSerializer], responses=RoundSerializer(many=True))
    def get(self, request: Request) -> Response:
        found = self.project.rounds.filter(**self.parse(RoundListFilterSerializer, request.GET))
        return self.page(found.select_related("job", "verifier", "trained"), RoundSerializer)

    @extend_schema(request=LaunchSerializer, responses={201: RoundDetailSerializer})
    def post(self, request: Request) -> Response:
        round = launch_round(self.project, **self.parse(LaunchSerializer), by=self.user)
        return Response(RoundDetailSerializer(round).data, status=201)


class RoundDetail(ProjectView):
    @extend_schema(responses=RoundDetailSerializer)
    def get(self, request: Request, number: int) -> Response:
        return Response(RoundDetailSerializer(rounds.find_round(self.project, number)).data)


class RoundCases(ProjectView):
    @extend_schema(parameters=[CaseFilterSerializer], responses=RoundCaseSerializer(many=True))
    def get(self, request: Request, number: int) -> Response:
        round = rounds.find_round(self.project, number)
        cases = filter_cases(round, **self.parse(CaseFilterSerializer, request.GET))
        return self.page(cases, RoundCaseSerializer)


class RoundProgressDetail(ProjectView):
    @extend_schema(responses=RoundProgress)
    def get(self, request: Request, number: int) -> Response:
        """Time left, agreement, and how often the verifier was wrong on uncertain and on confident cases."""
        round = rounds.find_round(self.project, number)
        figures = measure_rounds(self.project, round)[0]
        return reply(RoundProgress(measure_progress(round), figures, count_misses(round)))


class EstimateRound(ProjectView):
    @extend_schema(request=LaunchSerializer, responses=estimates.RoundEstimate)
    def post(self, request: Request) -> Response:
        """What this launch would cost. Nothing is launched."""
        return reply(estimates.estimate_round(self.project, **self.parse(LaunchSerializer)))


class AdviseSplits(ProjectView):
    @extend_schema(parameters=[LabelBudgetSerializer], responses=estimates.SplitAdvice)
    def get(self, request: Request) -> Response:
        """How to share this many more labels among the splits."""
        labels = self.parse(LabelBudgetSerializer, request.GET)["labels"]
        return reply(estimates.advise_splits(self.project, labels))


class RoundAction(ProjectView):
    change: Any = None

    @extend_schema(request=None, responses=RoundDetailSerializer)
    def post(self, request: Request, number: int) -> Response:
        self.change(round := rounds.find_round(self.project, number))
        return Response(RoundDetailSerializer(round).data)


class ResumeRoundSerializer(ResumeSerializer):
    training = serializers.DictField(required=False, help_text="Replaces the round's training settings.")


class ResumeRound(ProjectView):
    @extend_schema(request=ResumeRoundSerializer, responses=RoundDetailSerializer)
    def post(self, request: Request, number: int) -> Response:
        resume_with(round := rounds.find_round(self.project, number), **self.parse(ResumeRoundSerializer))
        return Response(RoundDetailSerializer(round).data)


ROUND = f"{P}rounds/<int:number>/"
urlpatterns = [
    path(f"{P}rounds/", Rounds.as_view()),
    path(f"{P}rounds/estimate/", EstimateRound.as_view()),
    path(f"{P}rounds/advice/", AdviseSplits.as_view()),
    path(f"{ROUND}progress/", RoundProgressDetail.as_view()),
    path(ROUND, RoundDetail.as_view()),
    path(f"{ROUND}cases/", RoundCases.as_view()),
    path(f"{ROUND}close/", RoundAction.as_view(change=rounds.close_round)),
    path(f"{ROUND}cancel/", RoundAction.as_view(change=rounds.cancel_round)),
    path(f"{ROUND}pause/", RoundAction.as_view(change=rounds.pause_round)),
    path(f"{ROUND}resume/", ResumeRound.as_view()),
]
