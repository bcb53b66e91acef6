"""What the verifiers have learned, and how two of them differ."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from msgspec import Struct
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView
from annotator.api.structs import reply
from annotator.domain.labeling.labels import find_solution
from annotator.domain.verifiers import comparisons, curves
from annotator.domain.verifiers.verifiers import find_verifier
from annotator.models.corpus import Split


class LearningFilterSerializer(serializers.Serializer[None]):
    verifier = serializers.CharField(required=False, help_text="The current one by default.")
    split = serializers.ChoiceField(Split.choices, default=Split.VALIDATION)


class VerifierPairSerializer(serializers.Serializer[None]):
    new = serializers.CharField()
    old = serializers.CharField()


class ComparisonFilterSerializer(VerifierPairSerializer):
    split = serializers.ChoiceField(Split.choices, default=Split.VALIDATION)
    right = serializers.ChoiceField(comparisons.WINNERS, default="")


class Learned(Struct):
    measured: list[curves.Measured]
    positions: curves.Positions
    training: list[curves.Curve]


class Compared(Struct):
    comparison: comparisons.Matchup
    disagreements: list[comparisons.Disagreement]


class Reasonings(Struct):
    new: comparisons.Reasoning
    old: comparisons.Reasoning


class Learning(ProjectView):
    @extend_schema(parameters=[LearningFilterSerializer], responses=Learned)
    def get(self, request: Request) -> Response:
        """Every verifier's F1 against its labels, and one verifier's error positions and training curves."""
        project, asked = self.project, self.parse(LearningFilterSerializer, request.GET)
        verifier = (
            find_verifier(project, asked["verifier"]) if "verifier" in asked else project.current_verifier
        )
        positions = curves.count_positions(project, verifier, asked["split"])
        training = curves.list_curves(verifier.job) if verifier and verifier.job else []
        return reply(Learned(curves.list_measured(project), positions, training))


class Compare(ProjectView):
    @extend_schema(parameters=[ComparisonFilterSerializer], responses=Compared)
    def get(self, request: Request) -> Response:
        asked = self.parse(ComparisonFilterSerializer, request.GET)
        new, old = (find_verifier(self.project, asked[side]) for side in ("new", "old"))
        return reply(Compared(*comparisons.compare_verifiers(new, old, asked["split"], asked["right"])))


class CompareSolution(ProjectView):
    @extend_schema(
        operation_id="projects_learning_compare_solution",
        parameters=[VerifierPairSerializer],
        responses=Reasonings,
    )
    def get(self, request: Request, id: int) -> Response:
        """What each of the two wrote about one solution."""
        solution, asked = find_solution(self.project, id), self.parse(VerifierPairSerializer, request.GET)
        pair = (find_verifier(self.project, asked[side]) for side in ("new", "old"))
        return reply(Reasonings(*(comparisons.read_reasoning(own, solution) for own in pair)))


urlpatterns = [
    path(f"{P}learning/", Learning.as_view()),
    path(f"{P}learning/compare/", Compare.as_view()),
    path(f"{P}learning/compare/<int:id>/", CompareSolution.as_view()),
]
