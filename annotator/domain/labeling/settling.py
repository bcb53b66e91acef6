"""What becomes of a case as its answers come in. Callers hold the case's lock."""

from django.db import connection

from annotator.domain.labeling.labels import add_label, case_label
from annotator.domain.labeling.outcomes import read_answers, settle, settle_early
from annotator.domain.labeling.staffing import experts_for
from annotator.domain.rounds.rounds import end_annotation_if_done
from annotator.models.labeling import Assignment, Case, Kind, Label
from annotator.models.people import Project
from learning.agreement import SEATS, agree, agree_early

State = Assignment.State

REPORTS_TO_FLAG = 2
"""One expert may be mistaken that a case is broken. After two, it wastes nobody else's time."""


def settle_if_ready(project: Project, case: Case) -> None:
    if case.state != Case.State.OPEN:
        return
    if case.kind == Kind.CALIBRATION:
        _compare_if_everyone_answered(case)
    elif case.taken == SEATS or (project.skip_third_expert and case.taken == SEATS - 1):
        _apply_agreement_rule(case)


def _apply_agreement_rule(case: Case) -> None:
    answers = read_answers(case)
    votes = [vote for vote, _ in answers]
    if len(votes) < case.taken:
        return
    index = agree(votes) if len(votes) == SEATS else agree_early(*votes)
    if index is not None:
        settle(case, Case.State.AGREED, votes, disputed=False)
        explanation = next(why for vote, why in answers if vote == index)
        add_label(case_label(case, index, Label.Source.AGREED, explanation))
    elif len(votes) == SEATS:
        settle(case, Case.State.DISPUTED, votes, disputed=True)
    else:
        Case.objects.filter(pk=case.pk, wanted=SEATS - 1).update(wanted=SEATS)


def _compare_if_everyone_answered(case: Case) -> None:
    done = case.assignments.filter(state__in=[State.ANSWERED, State.OUTSIDE, State.BROKEN])
    if not experts_for(case).exclude(pk__in=done.values("member")).exists():
        settle_early(case, Case.State.COMPARED)


def note_report(case: Case) -> None:
    """Show reviewers that an expert found the case broken."""
    if case.state in (Case.State.EXCLUDED, Case.State.CLOSED):
        return
    Case.objects.filter(pk=case.pk).update(reported=True)
    if (
        case.state == Case.State.OPEN
        and case.assignments.filter(state=State.BROKEN).count() >= REPORTS_TO_FLAG
    ):
        settle_early(case, Case.State.FLAGGED)


def end_round_if_done(case: Case | None) -> None:
    """Call this after the commit: of two last cases that settle at once, one then sees both settled."""
    if case is None or case.round_id is None or case.state == Case.State.OPEN:
        return
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT FROM annotator_case WHERE round_id = %s AND state = 'open' ORDER BY id DESC LIMIT 1",
            [case.round_id],
        )
        done = not cursor.rowcount
    if done:
        end_annotation_if_done(case.round_id)
