"""What an admin does about experts: their subjects, pausing them, and the project's rules for labelling."""

from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from annotator.domain.errors import Conflict, NotFound, Refused
from annotator.domain.labeling.cases import offer_seats, release_holds
from annotator.domain.labeling.entries import check_text
from annotator.domain.labeling.gold import failed_qualification
from annotator.domain.people.people import lock_project
from annotator.models.labeling import Assignment, Case, Kind, Label, LabelingSettings
from annotator.models.people import Member, Project

RULES = {field.name: field for field in LabelingSettings._meta.fields}


@transaction.atomic
def set_rules(project: Project, **rules: Any) -> None:
    skipped = project.skip_third_expert
    for name, value in rules.items():
        try:
            setattr(project, name, RULES[name].clean(value, project))
        except ValidationError as error:
            raise Refused(" ".join(error.messages), field=name) from error
    project.save(update_fields=list(rules))
    if project.skip_third_expert != skipped:
        offer_seats(project, project.cases.filter(wanted__gt=0))


def find_expert(project: Project, username: str) -> Member:
    """Also one who was removed, since their work stays."""
    if member := project.members.select_related("user").filter(user__username=username).first():
        return member
    raise NotFound(f"{username} is no member of {project}.")


def list_subjects(project: Project) -> list[str]:
    return sorted(project.problems.exclude(subset="").values_list("subset", flat=True).distinct())


def set_subjects(member: Member, subjects: Iterable[str]) -> None:
    """Give a member only the cases of these subsets. With none named, they get every case."""
    chosen = sorted({check_text("subjects", subject) for subject in subjects})
    for subject in chosen:
        if not member.project.problems.filter(subset=subject).exists():
            raise Refused(f"No problem has the subset “{subject}”.", field="subjects")
    member.subjects = chosen
    member.save(update_fields=["subjects"])


def pause_expert(member: Member) -> None:
    member.paused = True
    member.save(update_fields=["paused"])
    release_holds(member)


def resume_expert(member: Member) -> None:
    """For one who failed the qualification cases, this waives them."""
    member.qualified |= failed_qualification(member)
    member.paused = False
    member.save(update_fields=["paused", "qualified"])


@transaction.atomic
def requeue_seats(member: Member) -> int:
    """Withdraw an expert's votes, take back the labels that rest on them, and offer those seats to others.

    A case that a reviewer has taken in hand stays as it is. The answers stay on record.
    """
    if member.active and not member.paused:
        raise Conflict(f"Pause {member} first, or they would go on labelling.")
    # Closing a round also locks many cases, under this lock.
    lock_project(member.project)
    seats = member.assignments.filter(kind=Kind.SEAT, state=Assignment.State.ANSWERED)
    states = [Case.State.OPEN, Case.State.CLOSED, Case.State.AGREED, Case.State.DISPUTED]
    affected = Case.objects.filter(
        pk__in=seats.values("case"), state__in=states, kind=Kind.SEAT, solution__retired=False
    )
    ids = list(
        affected.select_for_update(no_key=True, of=["self"]).order_by("pk").values_list("pk", flat=True)
    )
    seats.filter(case__in=ids).update(state=Assignment.State.WITHDRAWN)
    Label.objects.filter(case__in=ids, current=True).update(current=False)
    cases = Case.objects.filter(pk__in=ids)
    cases.exclude(state=Case.State.CLOSED).update(
        state=Case.State.OPEN, votes=[], disputed=None, settled_at=None
    )
    offer_seats(member.project, cases.filter(round__paused=False))
    return len(ids)
