"""Changing a project's settings."""

from typing import Any

from django.db import transaction

from annotator.domain.errors import Refused
from annotator.domain.people import set_guidelines
from annotator.domain.round_settings import read_settings
from annotator.models.people import Project


@transaction.atomic
def update_project(project: Project, **changes: Any) -> None:
    """New shares apply to problems imported from now on. A known problem keeps its split."""
    if "guidelines" in changes:
        set_guidelines(project, changes.pop("guidelines"))
    for name, value in changes.items():
        setattr(project, name, value)
    read_settings(project.round_settings, field="round_settings")
    shares = project.validation_share, project.bench_share
    if not (min(shares) >= 0 and sum(shares) <= 1):
        raise Refused("The two shares must be from 0 to 1, and add up to 1 at most.", field="bench_share")
    project.save(update_fields=list(changes))
