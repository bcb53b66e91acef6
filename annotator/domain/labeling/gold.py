"""Cases whose answer is known: a qualification set with feedback, and hidden ones among the real work."""

from collections import Counter, defaultdict

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from msgspec import Struct, field

from annotator.domain.errors import Conflict
from annotator.models.corpus import Solution
from annotator.models.labeling import GOLD_ORDER, Assignment, Kind, Label
from annotator.models.people import Member, Project, Role
from learning.agreement import within_window
from learning.raters import Share

FEWEST_TO_JUDGE = 5
"""Nobody is shown as under the bar on fewer hidden gold answers than this."""


class GoldScore(Struct, frozen=True):
    exact: Share = field(default_factory=Share)
    windowed: Share = field(default_factory=Share)

    def misses(self, bar: float) -> bool:
        """The bar allows what the agreement rule allows: an error placed one step off."""
        return self.windowed.value is not None and self.windowed.value < bar


def mark_gold(solution: Solution, gold: bool) -> None:
    if not solution.labels.filter(current=True).update(gold=gold):
        raise Conflict("Only a solution with a label can be gold.")


def score_gold(assignments: QuerySet[Assignment], by: str) -> dict[int, GoldScore]:
    """Answers against today's labels, grouped by a field. Correcting a gold label mends the scores."""
    rows = assignments.filter(case=None, state=Assignment.State.ANSWERED, solution__labels__current=True)
    tallies: dict[int, Counter[str]] = defaultdict(Counter)
    for key, vote, label, n in rows.values_list(by, "first_error", "solution__labels__first_error").annotate(
        n=Count("*")
    ):
        tallies[key].update(of=n, exact=n * (vote == label), windowed=n * within_window(vote, label))
    return {
        key: GoldScore(Share(tally["exact"], tally["of"]), Share(tally["windowed"], tally["of"]))
        for key, tally in tallies.items()
    }


def list_reports(project: Project) -> QuerySet[Assignment]:
    """Experts' reports that a gold solution is broken. It has no case that would take them to a reviewer."""
    reports = Assignment.objects.filter(member__project=project, case=None, state=Assignment.State.BROKEN)
    still_gold = reports.filter(solution__labels__current=True, solution__labels__gold=True)
    return still_gold.select_related("member__user", "solution").order_by("-pk")


def must_qualify(member: Member) -> bool:
    return bool(member.project.qualification_cases) and member.role == Role.EXPERT and not member.qualified


def take_qualification(member: Member) -> int | None:
    return _hold(member, _next_qualification(member), Kind.QUALIFICATION)


def failed_qualification(member: Member) -> bool:
    """Whether a paused expert came to the end of the qualification cases, and so was paused for failing."""
    states = set(_qualification(member).values_list("state", flat=True)) if must_qualify(member) else set()
    unfinished = states & {Assignment.State.HELD, Assignment.State.LATER}
    return member.paused and bool(states) and not unfinished and _next_qualification(member) is None


def judge_qualification(member: Member) -> bool:
    """Pass or pause an expert who has no qualification case left. With no gold to give, let them work."""
    if not _qualification(member).exists():
        return True
    score = score_gold(_qualification(member), by="member").get(member.pk)
    member.qualified = score is not None and not score.misses(member.project.gold_bar)
    member.paused = not member.qualified
    member.save(update_fields=["qualified"] if member.qualified else ["paused"])
    return member.qualified


def take_hidden(member: Member, cover_id: int | None) -> int | None:
    return _hold(member, _next_gold(member), Kind.GOLD, cover_id) if cover_id else None


def _qualification(member: Member) -> QuerySet[Assignment]:
    return member.assignments.filter(kind=Kind.QUALIFICATION)


def _next_qualification(member: Member) -> int | None:
    given = _qualification(member).filter(state__in=[Assignment.State.ANSWERED, Assignment.State.LATER])
    return _next_gold(member) if given.count() < member.project.qualification_cases else None


def _next_gold(member: Member) -> int | None:
    """Everyone meets gold in one order, so the cases whose answers were shown never come back hidden."""
    labels = Label.objects.filter(
        ~Exists(member.assignments.filter(solution=OuterRef("solution"))),
        Q(solution__problem__subset__in=member.subjects) if member.subjects else Q(),
        project=member.project,
        current=True,
        gold=True,
        solution__retired=False,
    )
    return labels.order_by(GOLD_ORDER).values_list("solution", flat=True).first()


def _hold(member: Member, solution_id: int | None, kind: Kind, cover_id: int | None = None) -> int | None:
    if solution_id is None:
        return None
    hold = {"held_at": timezone.now(), "expires_at": member.project.hold_until()}
    return member.assignments.create(solution_id=solution_id, kind=kind, cover_id=cover_id, **hold).pk
