from typing import Any

from django.http.response import HttpResponseBase
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView
from annotator.api.exports import FileView, a_file
from annotator.api.jobs import JobSerializer, accepted
from annotator.api.model_jobs import ModelJobSerializer, with_model
from annotator.domain.mirror import critique_checks, critiques
from annotator.downloads import send
from annotator.models.mirror import Critique, CritiqueSet
from annotator.models.people import Role
from learning.mirror.synthesis import FUNNEL


class SynthesizeSerializer(ModelJobSerializer):
    kind = serializers.CharField(required=False, help_text="mirror, or opv to ask for the first wrong step.")
    limit = serializers.IntegerField(required=False)
    samples = serializers.IntegerField(required=False)
    prompt = serializers.CharField(required=False, allow_blank=True)
    max_tokens = serializers.IntegerField(required=False)


class CritiqueSetSerializer(serializers.ModelSerializer[CritiqueSet]):
    critic = serializers.CharField(source="critic.name")

    class Meta:
        model = CritiqueSet
        fields: tuple[str, ...] = ("id", "kind", "critic", "job")


class CritiqueSetDetailSerializer(CritiqueSetSerializer):
    funnel = serializers.SerializerMethodField()
    quality = serializers.SerializerMethodField()

    class Meta(CritiqueSetSerializer.Meta):
        fields = (*CritiqueSetSerializer.Meta.fields, "funnel", "quality")

    def get_funnel(self, found: CritiqueSet) -> list[dict[str, Any]]:
        return [stage._asdict() for stage in critiques.count_funnel(found)]

    def get_quality(self, found: CritiqueSet) -> dict[str, float]:
        return critique_checks.measure_quality(found)._asdict()


class CritiqueToCheckSerializer(serializers.ModelSerializer[Critique]):
    problem = serializers.CharField(source="solution.problem.statement")
    steps = serializers.ListField(child=serializers.CharField(), source="solution.steps")
    reference_answer = serializers.CharField(source="solution.problem.reference_answer")
    reference_solution = serializers.CharField(source="solution.problem.reference_solution")

    class Meta:
        model = Critique
        fields: tuple[str, ...] = ("id", "problem", "steps", "reference_answer", "reference_solution", "text")


class CritiqueSerializer(CritiqueToCheckSerializer):
    class Meta(CritiqueToCheckSerializer.Meta):
        fields = (
            *CritiqueToCheckSerializer.Meta.fields,
            "solution",
            "fate",
            "verdict",
            "leak",
            "sound",
            "note",
        )


class CritiqueSampleSerializer(serializers.Serializer[None]):
    count = serializers.IntegerField()


class SoundnessSerializer(serializers.Serializer[None]):
    sound = serializers.BooleanField()
    note = serializers.CharField(required=False, allow_blank=True, max_length=2000)


class CritiqueSets(ProjectView):
    @extend_schema(responses=CritiqueSetSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(self.project.critique_sets.select_related("critic"), CritiqueSetSerializer)

    @extend_schema(request=SynthesizeSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        options = with_model(self.project, self.parse(SynthesizeSerializer))
        return accepted(critiques.start_synthesis(**options, by=self.user).job)


class CritiqueSetDetail(ProjectView):
    @extend_schema(responses=CritiqueSetDetailSerializer)
    def get(self, request: Request, id: int) -> Response:
        return Response(CritiqueSetDetailSerializer(critiques.find_set(self.project, id)).data)


class Critiques(ProjectView):
    @extend_schema(
        parameters=[OpenApiParameter("fate", enum=list(FUNNEL))], responses=CritiqueSerializer(many=True)
    )
    def get(self, request: Request, id: int) -> Response:
        rows = critiques.list_critiques(critiques.find_set(self.project, id), request.GET.get("fate", ""))
        return self.page(rows, CritiqueSerializer)


class CritiqueFile(FileView):
    @extend_schema(operation_id="critique_set_file", request=None, responses=a_file())
    def post(self, request: Request, id: int) -> HttpResponseBase:
        """A POST, since the exported problems can never be held out afterwards."""
        return send(request, critiques.export_critiques(critiques.find_set(self.project, id)))


class CritiqueSample(ProjectView):
    @extend_schema(request=CritiqueSampleSerializer, responses=CritiqueSampleSerializer)
    def post(self, request: Request, id: int) -> Response:
        found = critiques.find_set(self.project, id)
        return Response(
            {"count": critique_checks.send_to_experts(found, **self.parse(CritiqueSampleSerializer))}
        )


class ClaimCritique(ProjectView):
    role = Role.EXPERT

    @extend_schema(request=None, responses={200: CritiqueToCheckSerializer, 204: None})
    def post(self, request: Request) -> Response:
        critique = critique_checks.claim_critique(self.project, self.user)
        return Response(CritiqueToCheckSerializer(critique).data) if critique else Response(status=204)


class JudgeCritique(ProjectView):
    role = Role.EXPERT

    @extend_schema(request=SoundnessSerializer, responses={204: None})
    def put(self, request: Request, id: int) -> Response:
        critique_checks.judge_critique(self.project, self.user, id, **self.parse(SoundnessSerializer))
        return Response(status=204)


urlpatterns = [
    path(f"{P}critique-sets/", CritiqueSets.as_view()),
    path(f"{P}critique-sets/<int:id>/", CritiqueSetDetail.as_view()),
    path(f"{P}critique-sets/<int:id>.jsonl", CritiqueFile.as_view()),
    path(f"{P}critique-sets/<int:id>/critiques/", Critiques.as_view()),
    path(f"{P}critique-sets/<int:id>/sample/", CritiqueSample.as_view()),
    path(f"{P}critique-checks/", ClaimCritique.as_view()),
    path(f"{P}critique-checks/<int:id>/", JudgeCritique.as_view()),
]
