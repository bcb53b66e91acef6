"""The experts' answers side by side, for those who may see them."""

from django.db.models import QuerySet
from msgspec import Struct

from annotator.domain.errors import NotFound
from annotator.models.labeling import Annotation, Assignment, Case, Kind
from annotator.models.people import Member

SEALED = (Case.State.OPEN, Case.State.CLOSED)
"""States in which a case may still take votes, so that nobody sees those that it has: reviewers label too."""


class Opinion(Struct, frozen=True):
    """One expert's answer, under their pseudonym."""

    expert: str
    kind: str
    first_error: int
    explanation: str
    tolerable: list[int]
    seconds: float


class Report(Struct, frozen=True):
    expert: str
    note: str


def list_opinions(case: Case) -> list[Opinion]:
    if case.state in SEALED:
        return []
    rows = (
        Annotation.objects.counted()
        .filter(assignment__case=case)
        .order_by("assignment")
        .values_list(
            *("assignment__member__pseudonym", "assignment__kind"),
            *("first_error", "explanation", "tolerable", "assignment__seconds"),
        )
    )
    return [Opinion(*row) for row in rows]


def list_reports(case: Case) -> list[Report]:
    reports = case.assignments.filter(state=Assignment.State.BROKEN).order_by("pk")
    return [Report(*row) for row in reports.values_list("member__pseudonym", "note")]


def list_comparisons(member: Member) -> QuerySet[Case]:
    """The calibration cases that a member answered and that nobody can answer any more.

    These alone show an expert their peers' answers. Others never see them, and may meet them later as gold.
    """
    answered = member.assignments.filter(kind=Kind.CALIBRATION, state=Assignment.State.ANSWERED)
    cases = Case.objects.filter(pk__in=answered.values("case")).exclude(state__in=SEALED)
    return cases.select_related("round", "solution__problem").defer("solution__trace").order_by("pk")


def find_comparison(member: Member, case_id: int) -> Case:
    if case := list_comparisons(member).filter(pk=case_id).first():
        return case
    raise NotFound(f"You have no calibration case {case_id} to compare.")
