from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView
from annotator.api.jobs import JobSerializer, accepted
from annotator.domain.corpus import grading, pool
from annotator.models.corpus import Problem, Solution, Split


class ProblemFilterSerializer(serializers.Serializer[None]):
    q = serializers.CharField(
        default="", allow_blank=True, max_length=500, help_text="Text to find, in any case."
    )
    split = serializers.ChoiceField(Split.values, default="", allow_blank=True)
    subset = serializers.CharField(default="", allow_blank=True)


class SolutionFilterSerializer(ProblemFilterSerializer):
    state = serializers.ChoiceField(list(pool.STATES.items()), default="", allow_blank=True)
    generator = serializers.CharField(default="", allow_blank=True)
    external_id = serializers.CharField(default="", allow_blank=True)
    final_answer_correct = serializers.BooleanField(default=None, allow_null=True)


class PoolProblemSerializer(serializers.ModelSerializer[Problem]):
    problem = serializers.CharField(source="statement")

    class Meta:
        model = Problem
        fields = (
            "id",
            "problem",
            "reference_answer",
            "reference_solution",
            "subset",
            "split",
            "trained_on",
            "contaminated",
        )


class PoolSolutionSerializer(serializers.ModelSerializer[Solution]):
    problem = serializers.CharField(source="problem.statement")
    problem_id = serializers.IntegerField()
    split = serializers.CharField(source="problem.split")
    subset = serializers.CharField(source="problem.subset")
    reference_answer = serializers.CharField(source="problem.reference_answer")
    contaminated = serializers.BooleanField(source="problem.contaminated")
    label = serializers.IntegerField(allow_null=True)  # type: ignore[assignment]

    class Meta:
        model = Solution
        fields: tuple[str, ...] = (
            *("id", "external_id", "problem", "problem_id", "steps", "split", "subset", "label", "generator"),
            *(
                "final_answer",
                "final_answer_correct",
                "reference_answer",
                "unfinished",
                "contaminated",
                "retired",
            ),
        )


class WholeSolutionSerializer(PoolSolutionSerializer):
    response = serializers.CharField(source="trace")
    reference_solution = serializers.CharField(source="problem.reference_solution")

    class Meta(PoolSolutionSerializer.Meta):
        fields = (*PoolSolutionSerializer.Meta.fields, "response", "reference_solution", "source", "replaces")


class Solutions(ProjectView):
    @extend_schema(parameters=[SolutionFilterSerializer], responses=PoolSolutionSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The pool. A raw trace has no steps, and its text is under the solution's own address."""
        rows = pool.filter_solutions(
            self.project, **self.parse(SolutionFilterSerializer, request.query_params)
        )
        return self.page(
            rows.select_related("problem").defer("trace", "problem__reference_solution"),
            PoolSolutionSerializer,
        )


class SolutionDetail(ProjectView):
    @extend_schema(responses=WholeSolutionSerializer)
    def get(self, request: Request, id: int) -> Response:
        return Response(WholeSolutionSerializer(pool.find_with_label(self.project, id)).data)


class Problems(ProjectView):
    @extend_schema(parameters=[ProblemFilterSerializer], responses=PoolProblemSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Every problem, with solutions or without."""
        filters = self.parse(ProblemFilterSerializer, request.query_params)
        return self.page(pool.filter_problems(self.project, **filters), PoolProblemSerializer)


class Grading(ProjectView):
    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Compare each ungraded solution's final answer with the reference."""
        return accepted(grading.start_grading(self.project, self.user))


urlpatterns = [
    path(f"{P}solutions/grade/", Grading.as_view()),
    path(f"{P}solutions/", Solutions.as_view()),
    path(f"{P}solutions/<int:id>/", SolutionDetail.as_view()),
    path(f"{P}problems/", Problems.as_view()),
]
