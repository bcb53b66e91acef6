"""Opening, pausing and closing the cases of a round."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import Count, Exists, Func, OuterRef, Q, QuerySet, Subquery, Sum
from django.utils import timezone

from annotator.domain.labeling.outcomes import lock_case, settle_early
from annotator.domain.labeling.staffing import stuck_cases
from annotator.models.corpus import Solution
from annotator.models.labeling import Assignment, Case, Kind, Label
from annotator.models.mirror import Critique
from annotator.models.people import Member, Project
from annotator.models.rounds import Round
from learning.agreement import SEATS

EVERYONE = 32_767
"""How many places a calibration case offers."""


class Pick(NamedTuple):
    solution_id: int
    reason: str = Case.Reason.RANDOM
    consistency: float | None = None


def queueable(solutions: QuerySet[Solution]) -> QuerySet[Solution]:
    """Those that a round may pick: they have steps, no label, and no case but one closed unfinished."""
    labels = Label.objects.filter(solution=OuterRef("pk"), current=True)
    cases = Case.objects.filter(solution=OuterRef("pk")).exclude(state=Case.State.CLOSED)
    # Checking a critique shows an expert a model's verdict, so they would not be blind.
    shown = Critique.objects.filter(solution=OuterRef("pk"), sampled=True)
    return solutions.filter(~Exists(labels), ~Exists(cases), ~Exists(shown), step_count__gt=0)


OPEN = """
    INSERT INTO annotator_case (project_id, round_id, solution_id, reason, consistency, subject, kind, wanted)
    SELECT s.project_id, %(round)s, s.id, pick.reason, pick.consistency, p.subset, %(kind)s, %(wanted)s
    FROM unnest(%(solutions)s::bigint[], %(reasons)s::text[], %(consistencies)s::float8[])
        AS pick (solution_id, reason, consistency)
    JOIN annotator_solution s ON s.id = pick.solution_id AND s.project_id = %(project)s AND s.step_count > 0
    JOIN annotator_problem p ON p.id = s.problem_id
    ORDER BY random()  -- Or a case's place in the queue would tell why it was picked.
    ON CONFLICT DO NOTHING
"""

CARRY_OVER = """
    UPDATE annotator_assignment a SET case_id = new.id
    FROM annotator_case old JOIN annotator_case new USING (solution_id)
    WHERE a.case_id = old.id AND old.state = 'closed' AND old.kind = 'seat'
        AND new.round_id = %s AND new.state = 'open' AND new.kind = 'seat' AND a.state = 'answered'
"""


@transaction.atomic
def open_cases(round: Round, picks: Iterable[Pick]) -> int:
    """Queue the picks, less any that is open already. Answers from a case that was closed early carry over."""
    picks = list(picks)
    calibration = round.strategy == Round.Strategy.CALIBRATION
    with connection.cursor() as cursor:
        cursor.execute(
            OPEN,
            {
                "project": round.project_id,
                "round": round.pk,
                "kind": Kind.CALIBRATION if calibration else Kind.SEAT,
                "wanted": EVERYONE if calibration else first_offer(round.project),
                "solutions": [pick.solution_id for pick in picks],
                "reasons": [pick.reason for pick in picks],
                "consistencies": [pick.consistency for pick in picks],
            },
        )
        opened = cursor.rowcount
        if opened >= 1000:
            # The queue's plans must not wait for autovacuum to notice the new rows.
            cursor.execute("ANALYZE annotator_case")
        cursor.execute(CARRY_OVER, [round.pk])
    offer_seats(round.project, round.cases.filter(taken__gt=0))
    return opened


def first_offer(project: Project) -> int:
    return SEATS - 1 if project.skip_third_expert else SEATS


def offer_seats(project: Project, cases: QuerySet[Case]) -> None:
    """Put open cases on offer. Where the third expert may be skipped, that seat waits for two answers."""
    cases = cases.filter(state=Case.State.OPEN, kind=Kind.SEAT)
    cases.update(wanted=first_offer(project))
    if project.skip_third_expert:
        answered = Count("assignments", filter=Q(assignments__state=Assignment.State.ANSWERED))
        cases.annotate(answers=answered).filter(answers__gte=SEATS - 1).update(wanted=SEATS)


def pause_cases(round: Round) -> None:
    """Hand out no more of a round's cases. Those held may still be answered."""
    round.cases.filter(state=Case.State.OPEN).update(wanted=0)


@transaction.atomic
def resume_cases(round: Round) -> None:
    round.cases.filter(state=Case.State.OPEN, kind=Kind.CALIBRATION).update(wanted=EVERYONE)
    offer_seats(round.project, round.cases.all())


COMPARE = """
    UPDATE annotator_case c SET state = 'compared', votes = answers.votes
    FROM (
        SELECT case_id, array_agg(first_error ORDER BY first_error) AS votes FROM annotator_assignment
        WHERE state = 'answered' AND kind = 'calibration' GROUP BY case_id
    ) answers
    WHERE c.id = answers.case_id AND c.round_id = %s AND c.state = 'closed'
"""


@transaction.atomic
def close_cases(round: Round) -> int:
    """End a round's open cases. A calibration case goes to review with the answers that it has."""
    closed = round.cases.filter(state=Case.State.OPEN).update(
        state=Case.State.CLOSED, wanted=0, reported=False, settled_at=timezone.now()
    )
    Assignment.objects.filter(
        case__round=round, case__state=Case.State.CLOSED, state=Assignment.State.HELD
    ).update(state=Assignment.State.EXPIRED)
    if round.strategy == Round.Strategy.CALIBRATION:
        with connection.cursor() as cursor:
            cursor.execute(COMPARE, [round.pk])
    return closed


def count_cases(round: Round) -> dict[str, int]:
    """The cases in each state, with their `total`, the `answers` given, and how many are `stuck`."""
    counts = dict.fromkeys(Case.State.values, 0)
    counts.update(round.cases.values_list("state").annotate(n=Count("*")))
    stuck = stuck_cases(round.project).filter(round=round).count() if counts[Case.State.OPEN] else 0
    return {
        "total": sum(counts.values()),
        "answers": count_answers(round.cases.all()),
        "stuck": stuck,
        **counts,
    }


def count_answers(cases: QuerySet[Case]) -> int:
    """The places taken, less the few that are only held. One statement, so that both are of one moment."""
    held = Assignment.objects.filter(state=Assignment.State.HELD, case__in=cases)
    holds = Subquery(held.values(n=Func("pk", function="count")))
    return cases.aggregate(n=Sum("taken", default=0) - holds)["n"]


DISPUTE_IMPORTS = """
    INSERT INTO annotator_case (project_id, solution_id, reason, state, subject, wanted, settled_at)
    SELECT s.project_id, s.id, 'imported', 'disputed', p.subset, 0, now()
    FROM annotator_solution s JOIN annotator_problem p ON p.id = s.problem_id
    WHERE s.project_id = %s AND s.id = ANY(%s) AND NOT EXISTS (
        SELECT FROM annotator_case c
        WHERE c.solution_id = s.id AND c.state IN ('open', 'disputed', 'flagged', 'compared', 'excluded')
    )
"""


def dispute_imports(project: Project, solution_ids: Iterable[int]) -> int:
    """Send solutions whose imported labels differ to the reviewers."""
    with connection.cursor() as cursor:
        cursor.execute(DISPUTE_IMPORTS, [project.pk, list(solution_ids)])
        return cursor.rowcount


@transaction.atomic
def exclude_solution(solution: Solution, reason: str) -> None:
    """Take a solution away from experts and reviewers. A label that it has stays."""
    pending = solution.cases.filter(state__in=[Case.State.OPEN, *Case.IN_REVIEW])
    for case in pending.select_for_update(no_key=True):
        settle_early(case, Case.State.EXCLUDED, note=reason, reported=False)


def expire_holds(holds: QuerySet[Assignment]) -> None:
    holds = holds.filter(state=Assignment.State.HELD, case__isnull=False)
    for hold_id, case_id in holds.values_list("id", "case_id"):
        with transaction.atomic():
            lock_case(case_id)
            holds.filter(pk=hold_id).update(state=Assignment.State.EXPIRED)


def release_holds(member: Member) -> None:
    """Free the place that a member holds. Their answers stay."""
    expire_holds(member.assignments.all())
