from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView
from annotator.api.jobs import JobSerializer, accepted
from annotator.api.model_jobs import ModelJobSerializer, with_model
from annotator.domain.corpus.rollouts import start_sampling
from annotator.models.corpus import Split


class SampleSerializer(ModelJobSerializer):
    samples = serializers.IntegerField(required=False)
    limit = serializers.IntegerField(required=False)
    split = serializers.ChoiceField(Split.choices, required=False)
    subset = serializers.CharField(required=False)
    prompt = serializers.CharField(required=False, allow_blank=True)
    temperature = serializers.FloatField(required=False)
    max_tokens = serializers.IntegerField(required=False)


class Samples(ProjectView):
    @extend_schema(request=SampleSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        return accepted(
            start_sampling(**with_model(self.project, self.parse(SampleSerializer)), by=self.user)
        )


urlpatterns = [path(f"{P}samples/", Samples.as_view())]
