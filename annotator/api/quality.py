"""Figures, the time sheet, the rules of labelling, and what an admin does about an expert."""

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from msgspec import Struct
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView
from annotator.api.structs import reply
from annotator.domain.labeling import experts, figures, gold, timesheets
from annotator.domain.rounds.rounds import find_round
from annotator.models.people import Member, Project


class RoundFilterSerializer(serializers.Serializer[None]):
    round = serializers.IntegerField(required=False)


class PeriodSerializer(serializers.Serializer[None]):
    start = serializers.DateField(required=False)
    end = serializers.DateField(required=False)


class RulesSerializer(serializers.ModelSerializer[Project]):
    class Meta:
        model = Project
        fields = tuple(experts.RULES)


class SubjectsSerializer(serializers.Serializer[None]):
    subjects = serializers.ListField(child=serializers.CharField(), max_length=200)


class Quality(Struct):
    rounds: list[figures.RoundFigures]
    experts: list[figures.ExpertFigures]


class ExpertReport(Struct):
    own: figures.ExpertFigures
    pairs: list[figures.PairFigures]


class Requeued(Struct):
    requeued: int


class TimeSheet(Struct):
    results: list[timesheets.Day]
    next: None = None


class QualityFigures(ProjectView):
    @extend_schema(parameters=[RoundFilterSerializer], responses=Quality)
    def get(self, request: Request) -> Response:
        number = self.parse(RoundFilterSerializer, request.GET).get("round")
        round = None if number is None else find_round(self.project, number)
        return reply(
            Quality(figures.measure_rounds(self.project, round), figures.measure_experts(self.project, round))
        )


class Rules(ProjectView):
    @extend_schema(responses=RulesSerializer)
    def get(self, request: Request) -> Response:
        return Response(RulesSerializer(self.project).data)

    @extend_schema(request=RulesSerializer, responses=RulesSerializer)
    def patch(self, request: Request) -> Response:
        experts.set_rules(self.project, **self.parse(RulesSerializer))
        return self.get(request)


class ExpertView(ProjectView):
    def expert(self, username: str) -> Member:
        return experts.find_expert(self.project, username)

    def show(self, member: Member) -> Response:
        [own] = figures.measure_experts(self.project, only=member)
        return reply(ExpertReport(own, figures.measure_pairs(member)))


class ExpertDetail(ExpertView):
    @extend_schema(responses=ExpertReport)
    def get(self, request: Request, username: str) -> Response:
        return self.show(self.expert(username))


class ExpertSubjects(ExpertView):
    @extend_schema(request=SubjectsSerializer, responses=ExpertReport)
    def put(self, request: Request, username: str) -> Response:
        experts.set_subjects(member := self.expert(username), **self.parse(SubjectsSerializer))
        return self.show(member)


class PauseExpert(ExpertView):
    @extend_schema(request=None, responses=ExpertReport)
    def post(self, request: Request, username: str) -> Response:
        experts.pause_expert(member := self.expert(username))
        return self.show(member)


class ResumeExpert(ExpertView):
    @extend_schema(request=None, responses=ExpertReport)
    def post(self, request: Request, username: str) -> Response:
        experts.resume_expert(member := self.expert(username))
        return self.show(member)


class RequeueSeats(ExpertView):
    @extend_schema(request=None, responses=Requeued)
    def post(self, request: Request, username: str) -> Response:
        """Withdraw a paused expert's votes, and offer their seats to others."""
        return reply(Requeued(experts.requeue_seats(self.expert(username))))


class GoldReportSerializer(serializers.Serializer[None]):
    solution = serializers.IntegerField(source="solution_id")
    username = serializers.CharField(source="member.user.username")
    note = serializers.CharField()


class GoldReports(ProjectView):
    @extend_schema(responses=GoldReportSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The gold solutions that an expert has reported as broken."""
        return self.page(gold.list_reports(self.project), GoldReportSerializer)


class TimeSheetJson(ProjectView):
    @extend_schema(parameters=[PeriodSerializer], responses=TimeSheet)
    def get(self, request: Request) -> Response:
        return reply(
            TimeSheet(timesheets.list_days(self.project, **self.parse(PeriodSerializer, request.GET)))
        )


class TimeSheetCsv(ProjectView):
    @extend_schema(
        operation_id="projects_timesheet_csv",
        parameters=[PeriodSerializer],
        responses={(200, "text/csv"): str},
    )
    def get(self, request: Request) -> HttpResponse:
        days = timesheets.list_days(self.project, **self.parse(PeriodSerializer, request.GET))
        return HttpResponse(timesheets.encode_days(days), content_type="text/csv; charset=utf-8")


urlpatterns = [
    path(f"{P}quality/", QualityFigures.as_view()),
    path(f"{P}rules/", Rules.as_view()),
    path(f"{P}gold-reports/", GoldReports.as_view()),
    path(f"{P}experts/<str:username>/", ExpertDetail.as_view()),
    path(f"{P}experts/<str:username>/subjects/", ExpertSubjects.as_view()),
    path(f"{P}experts/<str:username>/pause/", PauseExpert.as_view()),
    path(f"{P}experts/<str:username>/resume/", ResumeExpert.as_view()),
    path(f"{P}experts/<str:username>/requeue/", RequeueSeats.as_view()),
    path(f"{P}timesheet/", TimeSheetJson.as_view()),
    path(f"{P}timesheet.csv", TimeSheetCsv.as_view()),
]
