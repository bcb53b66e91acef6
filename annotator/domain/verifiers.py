"""The registry of models and verifiers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
from django.db import transaction

from annotator.domain.errors import NotFound, Refused, parse_field
from annotator.domain.people import lock_project
from annotator.models.people import Project
from annotator.models.verifiers import LanguageModel, Verifier
from learning.types import Sampling


def register_model(
    project: Project, name: str, source: str, endpoints: Sequence[str] = (), api_key: str = ""
) -> LanguageModel:
    """The caller has checked that a site admin names the source and the endpoints."""
    model, created = project.language_models.get_or_create(
        name=name,
        defaults={
            "source": source if endpoints else _checked_source(source),
            "endpoints": [_checked_endpoint(endpoint) for endpoint in endpoints],
            "api_key": api_key,
        },
    )
    if not created:
        raise Refused(f"There already is a model “{name}”.", field="name")
    return model


def _checked_source(source: str) -> str:
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import validate_repo_id

    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").exists():
            raise Refused(f"{folder} holds no config.json, so it is no Hugging Face model.", field="model")
        return str(folder.resolve())
    try:
        validate_repo_id(source)
    except HFValidationError:
        message = f"“{source}” is neither a folder on the server nor a hub name such as Qwen/Qwen3-8B."
        raise Refused(message, field="model") from None
    return source


def _checked_endpoint(endpoint: str) -> str:
    endpoint = endpoint.rstrip("/")
    parts = urlsplit(endpoint)
    if parts.scheme not in ("http", "https") or not parts.hostname or not parts.path.endswith("/v1"):
        raise Refused("An endpoint is an http or https address that ends in /v1.", field="endpoint")
    if parts.username or parts.query:
        raise Refused("Give the key in its own field, not in the address, where pages show it.", field="endpoint")
    return endpoint


@transaction.atomic
def register_verifier(
    model: LanguageModel,
    name: str,
    *,
    kind: str = Verifier.Kind.OPV,
    prompt: str = "",
    sampling: dict[str, Any] | None = None,
    with_reference: bool = False,
    **lineage: Any,
) -> Verifier:
    """`lineage` is a trained verifier's parent, job and provenance. A project's first OPV verifier is current."""
    project = lock_project(model.project)
    if project.verifiers.filter(name=name).exists():
        raise Refused(f"There already is a verifier “{name}”.", field="name")
    verifier = project.verifiers.create(
        model=model,
        name=name,
        kind=kind,
        prompt=prompt,
        # With the defaults written out, so that no later release changes a stored verifier.
        sampling=msgspec.to_builtins(parse_field(sampling or {}, Sampling, field="sampling")),
        with_reference=with_reference,
        **lineage,
    )
    if project.current_verifier_id is None and kind == Verifier.Kind.OPV:
        promote_verifier(verifier)
    return verifier


def promote_verifier(verifier: Verifier) -> None:
    if verifier.kind != Verifier.Kind.OPV:
        raise Refused(f"{verifier} judges final answers. A round's verifier must name the first wrong step.")
    Project.objects.filter(pk=verifier.project_id).update(current_verifier=verifier)


def find_model(project: Project, name: str) -> LanguageModel:
    model = project.language_models.filter(name=name).first()
    if model is None:
        raise NotFound(f"{project} has no model “{name}”.")
    return model


def find_verifier(project: Project, name: str) -> Verifier:
    verifier = project.verifiers.select_related("model").filter(name=name).first()
    if verifier is None:
        raise NotFound(f"{project} has no verifier “{name}”.")
    return verifier
