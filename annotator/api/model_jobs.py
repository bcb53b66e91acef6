"""What the routes that start a model's job share."""

from typing import Any

from rest_framework import serializers

from annotator.domain.errors import NotFound, Refused
from annotator.domain.verifiers.verifiers import find_model
from annotator.models.people import Project


class ModelJobSerializer(serializers.Serializer[None]):
    """A field that is left out takes the domain function's default."""

    model = serializers.CharField(help_text="A registered model's name.")
    pilot = serializers.BooleanField(required=False, help_text="Pause after a few prompts, with an estimate.")
    token_cap = serializers.IntegerField(min_value=1, max_value=10**15, required=False)


def with_model(project: Project, body: dict[str, Any]) -> dict[str, Any]:
    try:
        return body | {"model": find_model(project, body["model"])}
    except NotFound as error:
        raise Refused(str(error), field="model") from None
