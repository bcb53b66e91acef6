"""Who can label, and which cases they are too few to finish."""

from django.db.models import BooleanField, Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL

from annotator.models.labeling import Assignment, Case, Kind
from annotator.models.people import Member, Project, Role
from learning.agreement import SEATS


def labellers(project: Project) -> QuerySet[Member]:
    """The working experts, and those reviewers and admins who have shown that they label too."""
    has_labelled = Exists(Assignment.objects.filter(member=OuterRef("pk"), state=Assignment.State.ANSWERED))
    return Member.objects.filter(
        Q(role=Role.EXPERT) | has_labelled, project=project, active=True, paused=False
    )


def experts_for(case: Case) -> QuerySet[Member]:
    """Those who are asked for advice and for calibration. Reviewers sit out, to be free to adjudicate."""
    return Member.objects.filter(
        Q(subjects=[]) | Q(subjects__contains=[case.subject]),
        project_id=case.project_id,
        role=Role.EXPERT,
        active=True,
        paused=False,
    )


def staffing_warning(project: Project) -> str:
    count = labellers(project).count()
    if count >= SEATS:
        return ""
    return (
        f"This round cannot finish: each case needs {SEATS} different experts, and the project has {count}. "
        "Add experts, or have a reviewer label too."
    )


# The first test is implied by the second and costs nothing, so the subqueries run on few rows.
TOO_FEW = """
    taken + %s - cardinality(seen_by) < wanted AND taken + (
        SELECT count(*) FROM unnest(%s::bigint[]) AS able (id)
        WHERE able.id <> ALL(seen_by) OR EXISTS (
            SELECT FROM annotator_assignment a
            WHERE a.case_id = annotator_case.id AND a.member_id = able.id AND a.state = 'later'
        )
    ) < wanted
"""


def stuck_cases(project: Project) -> QuerySet[Case]:
    """Open cases with more free seats than there are people left to take them."""
    people = list(labellers(project).values_list("id", "subjects"))
    named = {subject for _, subjects in people for subject in subjects}

    def too_few(subject: str | None) -> Q:
        able = [member_id for member_id, subjects in people if not subjects or subject in subjects]
        return Q(RawSQL(TOO_FEW, [len(able), able], output_field=BooleanField()))

    stuck = ~Q(subject__in=named) & too_few(None)
    for subject in named:
        stuck |= Q(subject=subject) & too_few(subject)
    return Case.objects.filter(stuck, project=project, state=Case.State.OPEN, kind=Kind.SEAT)
