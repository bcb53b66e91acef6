"""Listing projects, and changing their settings."""

from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery

from annotator.domain.access import visible_projects
from annotator.domain.errors import Refused
from annotator.domain.people.people import set_guidelines
from annotator.domain.rounds.round_settings import read_settings
from annotator.models.people import Member, Project


def list_projects(user: User, q: str = "") -> QuerySet[Project]:
    """Each with the user's `role` in it, which is None for a site admin who is no member."""
    role = Member.objects.filter(project=OuterRef("pk"), user=user, active=True).values("role")
    found = visible_projects(user).filter(Q(name__icontains=q) | Q(slug__icontains=q))
    return found.annotate(role=Subquery(role)).order_by("name", "pk")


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
