from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView, ReviewerView
from annotator.api.jobs import JobSerializer, accepted
from annotator.domain.corpus import decontamination
from annotator.models.traces import Benchmark, Match


class DecontaminateSerializer(serializers.Serializer[None]):
    file = serializers.FileField(required=False, help_text="A benchmark to add first.")
    column = serializers.CharField(required=False)
    threshold = serializers.FloatField(required=False)
    exact_only = serializers.BooleanField(required=False)


class BenchmarkSerializer(serializers.ModelSerializer[Benchmark]):
    class Meta:
        model = Benchmark
        fields = ("id", "name", "size")


class MatchSerializer(serializers.ModelSerializer[Match]):
    problem = serializers.CharField(source="problem.statement", read_only=True)
    split = serializers.CharField(source="problem.split", read_only=True)
    benchmark = serializers.CharField(source="original.benchmark.name", allow_null=True, read_only=True)
    original = serializers.CharField(source="original.statement", allow_null=True, read_only=True)
    twin = serializers.CharField(source="twin.statement", allow_null=True, read_only=True)

    class Meta:
        model = Match
        fields = ("id", "state", "how", "similarity", "problem", "split", "benchmark", "original", "twin")


class MatchDecisionSerializer(serializers.Serializer[None]):
    state = serializers.ChoiceField(Match.State.choices)


class Decontaminate(ProjectView):
    parser_classes = (JSONParser, MultiPartParser)

    @extend_schema(request=DecontaminateSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        return accepted(
            decontamination.start_check(self.project, **self.parse(DecontaminateSerializer), by=self.user)
        )


class Benchmarks(ProjectView):
    @extend_schema(responses=BenchmarkSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(self.project.benchmarks.all(), BenchmarkSerializer)


class BenchmarkDetail(ProjectView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        decontamination.remove_benchmark(self.project, id)
        return Response(status=204)


class Matches(ReviewerView):
    @extend_schema(
        parameters=[OpenApiParameter("state", enum=Match.State.values)], responses=MatchSerializer(many=True)
    )
    def get(self, request: Request) -> Response:
        return self.page(
            decontamination.list_matches(self.project, request.GET.get("state", "")), MatchSerializer
        )


class MatchDetail(ReviewerView):
    @extend_schema(request=MatchDecisionSerializer, responses=MatchSerializer)
    def put(self, request: Request, id: int) -> Response:
        match = decontamination.decide_match(
            self.project, id, **self.parse(MatchDecisionSerializer), by=self.user
        )
        return Response(MatchSerializer(match).data)


urlpatterns = [
    path(f"{P}decontamination/", Decontaminate.as_view()),
    path(f"{P}benchmarks/", Benchmarks.as_view()),
    path(f"{P}benchmarks/<int:id>/", BenchmarkDetail.as_view()),
    path(f"{P}matches/", Matches.as_view()),
    path(f"{P}matches/<int:id>/", MatchDetail.as_view()),
]
