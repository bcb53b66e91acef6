"""How well and how fast experts label, by round, by expert and by pair. Each figure has its sample size."""

from collections import Counter, defaultdict
from typing import Any

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Aggregate, Count, FloatField, Q, QuerySet
from msgspec import Struct

from annotator.domain.labeling.gold import FEWEST_TO_JUDGE, GoldScore, score_gold
from annotator.models.labeling import Assignment, Kind
from annotator.models.people import Member, Project, Role
from annotator.models.rounds import Round
from learning.raters import Agreement, Share, measure_agreement

Tally = Counter[tuple[int, ...]]


class Median(Aggregate):
    template = "percentile_cont(0.5) WITHIN GROUP (ORDER BY %(expressions)s)"
    output_field = FloatField()


class Figures(Struct, frozen=True, kw_only=True):
    """`median_seconds` rests on `answers`."""

    answers: int
    median_seconds: float | None
    agreement: Agreement
    disputes: Share
    gold: GoldScore


class RoundFigures(Figures, frozen=True, kw_only=True):
    number: int
    strategy: str


class ExpertFigures(Figures, frozen=True, kw_only=True):
    """Agreement is over pairs of this expert's vote and a peer's, on settled cases."""

    username: str
    active: bool
    paused: bool
    subjects: list[str]
    qualification: GoldScore
    below_bar: bool


class PairFigures(Struct, frozen=True):
    username: str
    agreement: Agreement


def measure_rounds(project: Project, round: Round | None = None) -> list[RoundFigures]:
    rounds = [round] if round else list(project.rounds.order_by("-number"))
    cases = project.cases.filter(round__in=rounds, settled_at__isnull=False)
    panels: dict[int, Tally] = defaultdict(Counter)
    judged: Counter[tuple[int, bool | None]] = Counter()
    for round_id, votes, disputed, n in cases.values_list("round", "votes", "disputed").annotate(
        n=Count("*")
    ):
        panels[round_id][tuple(votes)] += n
        judged[round_id, disputed] += n
    timing = _timing(_votes().filter(case__round__in=rounds), by="case__round")
    gold = score_gold(Assignment.objects.filter(cover__round__in=rounds), by="cover__round")
    return [
        RoundFigures(
            number=round.number,
            strategy=round.strategy,
            **timing[round.pk],
            agreement=measure_agreement(panels[round.pk]),
            disputes=Share(judged[round.pk, True], judged[round.pk, True] + judged[round.pk, False]),
            gold=gold.get(round.pk, GoldScore()),
        )
        for round in rounds
    ]


def measure_experts(
    project: Project, round: Round | None = None, only: Member | None = None
) -> list[ExpertFigures]:
    """Every working expert, and anyone else who has labelled. The bar is judged over all rounds."""
    members = [only] if only else list(project.members.select_related("user").order_by("user__username"))
    votes = _votes().filter(Q(case__round=round) if round else Q(), member__in=members)
    timing = _timing(votes, by="member")
    pairs, judged = _against_peers(votes)
    assignments = Assignment.objects.filter(member__in=members)
    hidden = score_gold(assignments.filter(kind=Kind.GOLD), by="member")
    gold = score_gold(assignments.filter(cover__round=round), by="member") if round else hidden
    qualification = score_gold(assignments.filter(kind=Kind.QUALIFICATION), by="member")

    def below_bar(member: Member) -> bool:
        score = hidden.get(member.pk, GoldScore())
        return score.windowed.of >= FEWEST_TO_JUDGE and score.misses(project.gold_bar)

    return [
        ExpertFigures(
            username=member.user.username,
            active=member.active,
            paused=member.paused,
            subjects=member.subjects,
            **timing[member.pk],
            agreement=measure_agreement(pairs[member.pk]),
            disputes=Share(judged[member.pk, True], judged[member.pk, True] + judged[member.pk, False]),
            gold=gold.get(member.pk, GoldScore()),
            qualification=qualification.get(member.pk, GoldScore()),
            below_bar=below_bar(member),
        )
        for member in members
        if only or timing[member.pk]["answers"] or member.paused or _is_working_expert(member)
    ]


def measure_pairs(member: Member) -> list[PairFigures]:
    """One expert against each of the others. Two who share no settled case have no figure."""
    shared = _votes().filter(
        case__settled_at__isnull=False,
        case__assignments__member=member,
        case__assignments__state=Assignment.State.ANSWERED,
        case__assignments__kind__in=[Kind.SEAT, Kind.CALIBRATION],
    )
    panels: dict[int, Tally] = defaultdict(Counter)
    for peer_id, *votes, n in shared.values_list(
        "member", "first_error", "case__assignments__first_error"
    ).annotate(n=Count("*")):
        panels[peer_id][tuple(votes)] += n
    peers = member.project.members.exclude(pk=member.pk).select_related("user").order_by("user__username")
    return [
        PairFigures(peer.user.username, measure_agreement(panels[peer.pk]))
        for peer in peers
        if peer.pk in panels or _is_working_expert(peer)
    ]


def _is_working_expert(member: Member) -> bool:
    return member.active and member.role == Role.EXPERT


def _votes() -> QuerySet[Assignment]:
    return Assignment.objects.filter(state=Assignment.State.ANSWERED, kind__in=[Kind.SEAT, Kind.CALIBRATION])


def _timing(votes: QuerySet[Assignment], by: str) -> dict[int, dict[str, Any]]:
    timing: dict[int, dict[str, Any]] = defaultdict(lambda: {"answers": 0, "median_seconds": None})
    for key, answers, median in votes.values_list(by).annotate(n=Count("*"), median=Median("seconds")):
        timing[key] = {"answers": answers, "median_seconds": median}
    return timing


def _against_peers(votes: QuerySet[Assignment]) -> tuple[dict[int, Tally], Counter[tuple[int, bool | None]]]:
    """For each member: the pairs of their vote and a peer's, and their cases by whether they were disputed."""
    pairs: dict[int, Tally] = defaultdict(Counter)
    judged: Counter[tuple[int, bool | None]] = Counter()
    # Grouping by member too would make a hundred times the groups, and the database would sort instead of hash.
    rows = votes.values_list("first_error", "case__votes", "case__disputed").annotate(by=ArrayAgg("member"))
    for own, panel, disputed, member_ids in rows:
        with_peers = [(own, peer) for peer in (Counter(panel) - Counter([own])).elements()]
        for member_id, n in Counter(member_ids).items():
            judged[member_id, disputed] += n
            for pair in with_peers:
                pairs[member_id][pair] += n
    return pairs, judged
