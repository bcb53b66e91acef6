"""Reviewers' queues and decisions, labels with their history, and calibration comparisons."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from msgspec import Struct
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView, ReviewerView
from annotator.api.structs import reply
from annotator.domain.labeling import gold, labels, panels, reviews
from annotator.models.labeling import Case, Label
from annotator.models.people import Role


class LabelSerializer(serializers.ModelSerializer[Label]):
    author = serializers.CharField(allow_null=True)

    class Meta:
        model = Label
        fields = read_only_fields = (
            *("id", "solution", "case", "first_error", "source", "explanation"),
            *("ambiguous", "gold", "current", "author", "created_at"),
        )


class ComparisonRowSerializer(serializers.ModelSerializer[Case]):
    round = serializers.IntegerField(source="round.number", allow_null=True)

    class Meta:
        model = Case
        fields: tuple[str, ...] = ("id", "round", "state", "votes")


class ReviewRowSerializer(ComparisonRowSerializer):
    external_id = serializers.CharField(source="solution.external_id")

    class Meta:
        model = Case
        fields: tuple[str, ...] = ("id", "round", "solution", "external_id", "state", "reported", "votes")


class Decision(Struct):
    first_error: int
    explanation: str


class Comparison(Struct):
    """`answers` is empty while the case can still take votes."""

    id: int
    round: int | None
    state: str
    votes: list[int]
    problem: str
    steps: list[str]
    answers: list[panels.Opinion]
    label: Decision | None


class Review(Comparison):
    solution: int
    external_id: str
    reported: bool
    note: str
    reports: list[panels.Report]


def _compare(case: Case) -> dict[str, Any]:
    label = case.solution.labels.filter(current=True).first()
    return {
        "id": case.pk,
        "round": case.round and case.round.number,
        "state": case.state,
        "votes": case.votes,
        "problem": case.solution.problem.statement,
        "steps": case.solution.steps,
        "answers": panels.list_opinions(case),
        "label": label and Decision(label.first_error, label.explanation),
    }


class QueueSerializer(serializers.Serializer[None]):
    queue = serializers.ChoiceField(reviews.QUEUES, required=False)


class TimedSerializer(serializers.Serializer[None]):
    seconds = serializers.FloatField(default=0, help_text="For the time sheet.")


class ReasonSerializer(TimedSerializer):
    reason = serializers.CharField(allow_blank=True, default="")


class AdjudicationSerializer(ReasonSerializer):
    first_error = serializers.IntegerField()


class CorrectionSerializer(AdjudicationSerializer):
    replaces = serializers.IntegerField(
        required=False, help_text="Refuse unless this label is the current one."
    )


class AdviceSerializer(TimedSerializer):
    experts = serializers.IntegerField(default=1)


class GoldSerializer(serializers.Serializer[None]):
    gold = serializers.BooleanField()


class CaseView(ReviewerView):
    def case(self, id: int) -> Case:
        return reviews.find_case(self.project, id)

    def show(self, id: int) -> Response:
        case = self.case(id)
        return reply(
            Review(
                **_compare(case),
                solution=case.solution_id,
                external_id=case.solution.external_id,
                reported=case.reported,
                note=case.note,
                reports=panels.list_reports(case),
            )
        )


class Disputes(ReviewerView):
    @extend_schema(parameters=[QueueSerializer], responses=ReviewRowSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The cases that wait for this reviewer. Those that they labelled are left out."""
        cases = reviews.list_queue(self.project, self.user, **self.parse(QueueSerializer, request.GET.dict()))
        rows = cases.select_related("round", "solution").defer("solution__trace", "solution__steps")
        return self.page(rows, ReviewRowSerializer)


class CaseDetail(CaseView):
    @extend_schema(responses=Review)
    def get(self, request: Request, id: int) -> Response:
        return self.show(id)


class Adjudicate(CaseView):
    @extend_schema(request=AdjudicationSerializer, responses=Review)
    def post(self, request: Request, id: int) -> Response:
        reviews.adjudicate(self.user, self.case(id), **self.parse(AdjudicationSerializer))
        return self.show(id)


class AskForAdvice(CaseView):
    @extend_schema(request=AdviceSerializer, responses=Review)
    def post(self, request: Request, id: int) -> Response:
        reviews.ask_for_advice(self.user, self.case(id), **self.parse(AdviceSerializer))
        return self.show(id)


class Exclude(CaseView):
    @extend_schema(request=ReasonSerializer, responses=Review)
    def post(self, request: Request, id: int) -> Response:
        reviews.exclude_case(self.user, self.case(id), **self.parse(ReasonSerializer))
        return self.show(id)


class Refer(CaseView):
    @extend_schema(request=TimedSerializer, responses=Review)
    def post(self, request: Request, id: int) -> Response:
        """Send a stuck case to review with the answers that it has."""
        reviews.refer_case(self.user, self.case(id), **self.parse(TimedSerializer))
        return self.show(id)


class DismissReports(CaseView):
    @extend_schema(request=TimedSerializer, responses=Review)
    def post(self, request: Request, id: int) -> Response:
        reviews.dismiss_reports(self.user, self.case(id), **self.parse(TimedSerializer))
        return self.show(id)


class SolutionLabels(ReviewerView):
    @extend_schema(responses=LabelSerializer(many=True))
    def get(self, request: Request, id: int) -> Response:
        """Every label that the solution has had."""
        return self.page(labels.label_history(labels.find_solution(self.project, id)), LabelSerializer)

    @extend_schema(request=CorrectionSerializer, responses={201: LabelSerializer})
    def post(self, request: Request, id: int) -> Response:
        """Correct the label. The earlier ones stay in the history."""
        solution = labels.find_solution(self.project, id)
        label = reviews.correct_label(self.user, solution, **self.parse(CorrectionSerializer))
        return Response(LabelSerializer(label).data, status=201)


class SolutionGold(ProjectView):
    @extend_schema(request=GoldSerializer, responses={204: None})
    def put(self, request: Request, id: int) -> Response:
        gold.mark_gold(labels.find_solution(self.project, id), **self.parse(GoldSerializer))
        return Response(status=204)


class Comparisons(ProjectView):
    role = Role.EXPERT

    @extend_schema(responses=ComparisonRowSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The calibration cases that this expert answered, once everyone has."""
        return self.page(panels.list_comparisons(self.access.member), ComparisonRowSerializer)


class ComparisonDetail(ProjectView):
    role = Role.EXPERT

    @extend_schema(responses=Comparison)
    def get(self, request: Request, id: int) -> Response:
        return reply(Comparison(**_compare(panels.find_comparison(self.access.member, id))))


urlpatterns = [
    path(f"{P}disputes/", Disputes.as_view()),
    path(f"{P}cases/<int:id>/", CaseDetail.as_view()),
    path(f"{P}cases/<int:id>/adjudicate/", Adjudicate.as_view()),
    path(f"{P}cases/<int:id>/advice/", AskForAdvice.as_view()),
    path(f"{P}cases/<int:id>/exclude/", Exclude.as_view()),
    path(f"{P}cases/<int:id>/refer/", Refer.as_view()),
    path(f"{P}cases/<int:id>/dismiss/", DismissReports.as_view()),
    path(f"{P}solutions/<int:id>/labels/", SolutionLabels.as_view()),
    path(f"{P}solutions/<int:id>/gold/", SolutionGold.as_view()),
    path(f"{P}comparisons/", Comparisons.as_view()),
    path(f"{P}comparisons/<int:id>/", ComparisonDetail.as_view()),
]
