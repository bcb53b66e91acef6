"""The registry of models and verifiers."""

import os
import re
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from annotator.domain.access import require_site_admin
from annotator.domain.errors import Conflict, NotFound, Refused, parse_field
from annotator.domain.people.people import lock_project
from annotator.models.people import Project
from annotator.models.verifications import Evaluation
from annotator.models.verifiers import LanguageModel, Promotion, Verifier
from learning.prompts import check_template, load_template
from learning.types import MisstepError, Sampling


def register_model(
    project: Project,
    name: str,
    source: str,
    endpoints: Sequence[str] = (),
    api_key: str = "",
    base: str = "",
) -> LanguageModel:
    """The caller has checked that a site admin names the source, the endpoints and the base."""
    check_name(name)
    for field, value in (("api_key", api_key), ("base", base)):
        if value and not endpoints:
            raise Refused("This goes with an endpoint, and none is named.", field=field)
    model, created = project.language_models.get_or_create(
        name=name,
        defaults={
            "source": source if endpoints else _checked_source(source),
            "endpoints": [_checked_endpoint(endpoint) for endpoint in endpoints],
            "api_key": api_key,
            "base": base and _checked_source(base, "base"),
        },
    )
    if not created:
        raise Refused(f"There already is a model “{name}”.", field="name")
    return model


def check_name(name: str) -> None:
    if not re.fullmatch(r"[-\w]{1,100}", name, re.ASCII):
        raise Refused("A name is up to 100 letters, digits, hyphens and underscores.", field="name")


def _checked_source(source: str, field: str = "model") -> str:
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import validate_repo_id

    folder = Path(source)
    if os.access(folder, os.R_OK) and folder.is_dir():
        if not (folder / "config.json").exists():
            raise Refused(f"{folder} holds no config.json, so it is no Hugging Face model.", field=field)
        return str(folder.resolve())
    try:
        validate_repo_id(source)
    except HFValidationError:
        message = f"“{source}” is neither a folder on the server nor a hub name such as Qwen/Qwen3-8B."
        raise Refused(message, field=field) from None
    return source


def _checked_endpoint(endpoint: str) -> str:
    endpoint = endpoint.rstrip("/")
    if not re.fullmatch(r"https?://[^\s/]+(/\S*)?/v1", endpoint):
        raise Refused("An endpoint is an http or https address that ends in /v1.", field="endpoint")
    if re.search("[@?#]", endpoint):
        raise Refused(
            "Give the key in its own field, not in the address, where pages show it.", field="endpoint"
        )
    return endpoint


@transaction.atomic
def add_verifier(
    project: Project,
    name: str,
    model: str,
    endpoints: Sequence[str] = (),
    api_key: str = "",
    base: str = "",
    by: User | None = None,
    **asking: Any,
) -> Verifier:
    """Register a verifier on the project's model of that name, or else on a new one named after it."""
    known = None if endpoints or api_key or base else project.language_models.filter(name=model).first()
    if by and not known:
        require_site_admin(by, "name a model that is not registered")
    check_free_name(project, name, models=not known)
    return register_verifier(
        known or register_model(project, name, model, endpoints, api_key, base), name, **asking
    )


@transaction.atomic
def register_verifier(
    model: LanguageModel,
    name: str,
    *,
    kind: Any = Verifier.Kind.OPV,
    prompt: str = "",
    sampling: dict[str, Any] | None = None,
    with_reference: bool = False,
    promote: bool = True,
    **lineage: Any,
) -> Verifier:
    """`lineage` is a trained verifier's parent, job and provenance. A project's first OPV one is current."""
    project = lock_project(model.project)
    drawing = parse_field(sampling or {}, Sampling, field="sampling")
    if not (0 <= drawing.temperature <= 2 and 0 < drawing.top_p <= 1 and 0 < drawing.max_tokens <= 10**7):
        message = "temperature is from 0 to 2, top_p is above 0 and at most 1, and max_tokens is at least 1."
        raise Refused(message, field="sampling")
    check_free_name(project, name, models=False)
    try:
        check_template(prompt, kind, with_reference)
    except MisstepError as error:
        raise Refused(str(error), field="prompt") from None
    verifier = project.verifiers.create(
        model=model,
        name=name,
        kind=kind,
        # With the defaults written out, so that no later release changes a stored verifier.
        prompt=prompt.replace("\r\n", "\n") or load_template(str(kind)),
        sampling=msgspec.to_builtins(drawing),
        with_reference=with_reference,
        **lineage,
    )
    if promote and project.current_verifier_id is None and kind == Verifier.Kind.OPV:
        promote_verifier(verifier)
    return verifier


def check_free_name(project: Project, name: str, models: bool = True) -> None:
    check_name(name)
    if project.verifiers.filter(name=name).exists():
        raise Refused(f"There already is a verifier “{name}”.", field="name")
    if models and project.language_models.filter(name=name).exists():
        raise Refused(f"There already is a model “{name}”.", field="name")


def find_free_name(project: Project, wanted: str) -> str:
    """The name, numbered if a model or verifier has it, so that finished training never fails on a name."""
    taken = {*project.verifiers.values_list("name", flat=True)}
    taken.update(project.language_models.values_list("name", flat=True))
    numbered = (f"{wanted[:90]}-{number}" for number in count(2))
    return next(name for name in chain([wanted], numbered) if name not in taken)


@transaction.atomic
def promote_verifier(verifier: Verifier) -> None:
    if verifier.kind != Verifier.Kind.OPV:
        raise Refused(f"{verifier} judges final answers. A round's verifier must name the first wrong step.")
    assessment = verifier.assessments.order_by("pk").last()
    if assessment and assessment.objection:
        raise Conflict(f"{verifier} cannot be promoted. {assessment.objection}")
    current = lock_project(verifier.project).current_verifier_id
    if current != verifier.pk:
        verifier.promotions.create(replaced_id=current)
        Project.objects.filter(pk=verifier.project_id).update(current_verifier=verifier)


@transaction.atomic
def roll_back(verifier: Verifier) -> Verifier:
    """Undo the current verifier's promotion. It is named, so that a repeated request goes no further back."""
    project = lock_project(verifier.project)
    if project.current_verifier_id != verifier.pk:
        raise Conflict(f"{verifier} is not the current verifier.")
    last = find_last_promotion(verifier)
    if not (last and last.replaced):
        raise Conflict("No verifier was current before this one.")
    last.undone = True
    last.save()
    Project.objects.filter(pk=project.pk).update(current_verifier=last.replaced)
    return last.replaced


def find_last_promotion(verifier: Verifier) -> Promotion | None:
    return verifier.promotions.filter(undone=False).select_related("replaced").order_by("pk").last()


def list_verifiers(project: Project) -> QuerySet[Verifier]:
    """Newest first, each with its latest ProcessBench F1 and its first on validation."""
    scores = Evaluation.objects.filter(verifier=OuterRef("pk"), with_reference=OuterRef("with_reference"))

    def score(split: str, order: str) -> Subquery:
        return Subquery(scores.filter(split=split).order_by(order).values("report__processbench_f1")[:1])

    return (
        project.verifiers.select_related("model", "parent")
        .annotate(
            current=Q(project__current_verifier=F("pk"), project__current_verifier__isnull=False),
            validation_f1=score("validation", "-pk"),
            bench_f1=score("bench", "-pk"),
            trained_f1=score("validation", "pk"),
        )
        .order_by("-pk")
    )


def find_model(project: Project, name: str) -> LanguageModel:
    model = project.language_models.filter(name=name).first()
    if model is None:
        raise NotFound(f"{project} has no model “{name}”. Register it first.")
    return model


def find_verifier(project: Project, name: str) -> Verifier:
    verifier = list_verifiers(project).filter(name=name).first()
    if verifier is None:
        raise NotFound(f"{project} has no verifier “{name}”.")
    return verifier
