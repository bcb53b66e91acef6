from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ReviewerView
from annotator.api.jobs import JobSerializer, accepted
from annotator.api.model_jobs import ModelJobSerializer, with_model
from annotator.domain.access import access_project
from annotator.domain.corpus import faithfulness, summaries
from annotator.models.corpus import Split
from annotator.models.people import Role
from annotator.models.traces import Summary


class SummarizeSerializer(ModelJobSerializer):
    limit = serializers.IntegerField(required=False)
    split = serializers.ChoiceField(Split.choices, required=False)
    retry = serializers.BooleanField(required=False)
    attempts = serializers.IntegerField(required=False)
    max_tokens = serializers.IntegerField(required=False)


class SummarySerializer(serializers.ModelSerializer[Summary]):
    external_id = serializers.CharField(source="solution.external_id")
    model = serializers.CharField(source="model.name")
    steps = serializers.ListField(child=serializers.CharField(), source="solution.steps")
    withdrawn = serializers.BooleanField(source="solution.retired")

    class Meta:
        model = Summary
        fields: tuple[str, ...] = (
            *("solution", "external_id", "model", "version", "attempts", "steps", "withdrawn"),
            *("fault", "rejected_text", "faithful", "note"),
        )


class SummaryWithTraceSerializer(SummarySerializer):
    problem = serializers.CharField(source="solution.problem.statement")
    trace = serializers.CharField(source="solution.trace")

    class Meta(SummarySerializer.Meta):
        fields = (*SummarySerializer.Meta.fields, "problem", "trace")


class SummarizerSerializer(serializers.Serializer[None]):
    name = serializers.CharField()
    summaries = serializers.IntegerField()
    reviewed = serializers.IntegerField()
    faithful = serializers.IntegerField()
    low = serializers.FloatField()
    high = serializers.FloatField()


class TraceCountsSerializer(serializers.Serializer[object]):
    waiting = serializers.IntegerField()
    summarized = serializers.IntegerField()
    set_aside = serializers.IntegerField()
    summarizers = SummarizerSerializer(many=True)


class FaithfulnessSerializer(serializers.Serializer[None]):
    faithful = serializers.BooleanField()
    note = serializers.CharField(required=False, allow_blank=True, max_length=2000)


class RedoSummarySerializer(serializers.Serializer[None]):
    reason = serializers.CharField(max_length=2000)


class Summaries(ReviewerView):
    @extend_schema(
        parameters=[OpenApiParameter("state", enum=list(summaries.STATES))],
        responses=SummarySerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        return self.page(
            summaries.list_summaries(self.project, request.GET.get("state", "")), SummarySerializer
        )

    @extend_schema(request=SummarizeSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        access_project(self.user, self.slug, Role.ADMIN)
        options = with_model(self.project, self.parse(SummarizeSerializer))
        return accepted(summaries.start_summaries(**options, by=self.user))


class TraceCounts(ReviewerView):
    @extend_schema(responses=TraceCountsSerializer)
    def get(self, request: Request) -> Response:
        summarizers = faithfulness.describe_summarizers(self.project.solutions.all())
        return Response(
            TraceCountsSerializer({**summaries.count_traces(self.project), "summarizers": summarizers}).data
        )


class DrawSummary(ReviewerView):
    @extend_schema(request=None, responses={200: SummaryWithTraceSerializer, 204: None})
    def post(self, request: Request) -> Response:
        drawn = faithfulness.draw_summary(self.project, self.user)
        return Response(SummaryWithTraceSerializer(drawn).data) if drawn else Response(status=204)


class SummaryDetail(ReviewerView):
    @extend_schema(responses=SummaryWithTraceSerializer)
    def get(self, request: Request, solution: int) -> Response:
        return Response(SummaryWithTraceSerializer(summaries.find_summary(self.project, solution)).data)


class Faithfulness(ReviewerView):
    @extend_schema(request=FaithfulnessSerializer, responses={204: None})
    def put(self, request: Request, solution: int) -> Response:
        summary = summaries.find_summary(self.project, solution)
        faithfulness.judge_summary(summary, self.user, **self.parse(FaithfulnessSerializer))
        return Response(status=204)


class RedoSummary(ReviewerView):
    @extend_schema(request=RedoSummarySerializer, responses={202: JobSerializer})
    def post(self, request: Request, solution: int) -> Response:
        summary = summaries.find_summary(self.project, solution)
        return accepted(
            summaries.redo_summary(summary.solution, **self.parse(RedoSummarySerializer), by=self.user)
        )


urlpatterns = [
    path(f"{P}summaries/", Summaries.as_view()),
    path(f"{P}summaries/counts/", TraceCounts.as_view()),
    path(f"{P}summaries/draw/", DrawSummary.as_view()),
    path(f"{P}summaries/<int:solution>/", SummaryDetail.as_view()),
    path(f"{P}summaries/<int:solution>/faithfulness/", Faithfulness.as_view()),
    path(f"{P}summaries/<int:solution>/redo/", RedoSummary.as_view()),
]
