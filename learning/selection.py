"""Choosing the solutions on which the verifier is least sure, from as few samples as will find them."""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import islice
from typing import Annotated, Literal

from msgspec import Meta, Struct

from learning.engines import Engine
from learning.sampling import MOST_SAMPLES, ParseWatch, Rule, Subject, Trial, Verdicts, fixed_rule, run_trials
from learning.types import MisstepError, Solution, Verifier
from learning.variety import Judged, find_doubted_step, rate_staleness

SAMPLES = 16
HIGH = 0.5
BLOCK = 500
"""Candidates compete within blocks of about this many, so that no block or worker waits for another."""

SHORTLIST, LONGEST_SHORTLIST = 10, 10_000
"""How many of the least consistent are searched for repeats: for each case of the budget, and at most."""

WAVES = ((2, None), (3, 8), (4, 6), (6, 3.5), (9, 1.9), (16, 1.3))
"""Votes out of 16, and how many candidates reach them for each uncertain case wanted."""


class SelectionSettings(Struct, frozen=True, forbid_unknown_fields=True):
    samples: Annotated[int, Meta(ge=2, le=MOST_SAMPLES)] = SAMPLES
    exhaustive: bool = False
    threshold: Annotated[float, Meta(ge=0, le=1)] = 0.5
    uncertain_share: Annotated[float, Meta(ge=0, le=1)] = 0.8
    varied: bool = True

    def waves(self, share: float) -> list[tuple[int, float]]:
        """Each wave's votes, and the part of the candidates that gets them, for a budget of `share`."""
        if self.exhaustive:
            return [(self.samples, 1.0)]
        return [
            (
                min(self.samples, max(votes, votes * self.samples // SAMPLES)),
                1.0 if breadth is None else min(1.0, breadth * self.uncertain_share * share),
            )
            for votes, breadth in WAVES
        ]

    def rule(self, share: float) -> Rule:
        return wave_rule(self.waves(share))

    def plan_samples(self, candidates: int, share: float) -> int:
        """How many samples the waves and the confident cases take at most."""
        waves = self.waves(share)
        steps = zip(waves, [0, *(votes for votes, _ in waves)], strict=False)
        each = sum((votes - before) * part for (votes, part), before in steps)
        confident = (1 - self.uncertain_share) * share * (self.samples - waves[0][0])
        return math.ceil(candidates * min(self.samples, each + confident))


class Score(Struct, frozen=True, gc=False):
    """A candidate's consistency over so many samples. None means unscored: under half of them parsed."""

    key: int
    samples: int
    consistency: float | None


class Pick(Struct, frozen=True):
    key: int
    reason: Literal["uncertain", "confident"]
    consistency: float


class Selection(Struct, frozen=True):
    picks: list[Pick]
    threshold: float
    """τ, or the highest consistency among the uncertain picks where too few fell under τ."""
    scored: int
    unscored: int
    samples: int
    notes: list[str]


def consistency(verdicts: Verdicts) -> float | None:
    """The share of parsed verdicts that give the most common index."""
    parsed = [verdict for verdict in verdicts if verdict is not None]
    if not parsed or 2 * len(parsed) < len(verdicts):
        return None
    return max(map(parsed.count, set(parsed))) / len(parsed)


def score(key: int, verdicts: Verdicts, samples: int = SAMPLES) -> Score:
    return Score(key, min(len(verdicts), samples), consistency(verdicts[:samples]))


def count_candidates(budget: int) -> int:
    """How much of the pool a round scores, unless the admin asks for all of it."""
    return max(20 * budget, 5000)


def split_blocks(keys: Iterable[int], seed: int) -> list[list[int]]:
    """Near-equal blocks in random order, so that each resembles the pool."""
    order = sorted(keys)
    random.Random(f"blocks {seed}").shuffle(order)
    count = math.ceil(len(order) / BLOCK)
    return [order[len(order) * i // count : len(order) * (i + 1) // count] for i in range(count)]


def wave_rule(waves: Sequence[tuple[int, float]]) -> Rule:
    """A few votes for a whole block, then more and more for the fewer and fewer that agree least.

    Each wave reads only its own first votes, so stored ones replay to the same choice.
    """

    def wanted(everyone: Sequence[Verdicts]) -> list[int]:
        counts, running, seen = [0] * len(everyone), list(range(len(everyone))), 0
        for votes, part in waves:
            if seen:
                # Among equals, those whose next votes are already paid for go first.
                rank = {i: (_agreement(tuple(everyone[i][:seen])), -len(everyone[i])) for i in running}
                running = sorted((i for i in running if rank[i][0] <= 1), key=rank.__getitem__)
                running = running[: math.ceil(part * len(everyone))]
            seen = votes
            for i in running:
                counts[i] = seen
            if any(len(everyone[i]) < seen for i in running):
                break
        return counts

    return wanted


@lru_cache(maxsize=1 << 16)
def _agreement(verdicts: tuple[int | None, ...]) -> float:
    """The share of pairs that agree, which unlike the top share is unbiased for few votes."""
    counts = Counter(verdict for verdict in verdicts if verdict is not None)
    parsed = counts.total()
    if 2 * parsed < len(verdicts) and len(verdicts) > 3:
        return math.inf
    return sum(n * (n - 1) for n in counts.values()) / (parsed * (parsed - 1)) if parsed > 1 else 0.5


def choose_cases(
    scores: Iterable[Score],
    budget: int,
    finish: Callable[[list[int]], Iterable[Score]],
    settings: SelectionSettings,
    seed: int = 0,
    rate: Callable[[list[int]], dict[int, int]] | None = None,
) -> Selection:
    """The lowest scores, and a random draw of high ones.

    `finish` brings candidates to the full count, and `rate` gives their staleness.
    """
    samples, threshold = settings.samples, settings.threshold
    pool = sorted(scores, key=lambda score: score.key)
    random.Random(seed).shuffle(pool)
    table = {score.key: score for score in pool}

    def take(ranked: list[Score], count: int, accept: Callable[[float], bool]) -> list[Score]:
        taken: list[Score] = []
        start = 0
        while len(taken) < count and (batch := ranked[start : start + count - len(taken)]):
            start += len(batch)
            unfinished = [old.key for old in batch if table[old.key].samples < samples]
            table.update((new.key, new) for new in (finish(unfinished) if unfinished else ()))
            finished = (table[old.key] for old in batch)
            taken += [new for new in finished if new.consistency is not None and accept(new.consistency)]
        return taken

    def scored(without: list[Score]) -> list[Score]:
        gone = {score.key for score in without}
        return [score for score in table.values() if score.consistency is not None and score.key not in gone]

    lowest_first = sorted(scored([]), key=lambda score: (score.samples < samples, score.consistency))
    budget = min(budget, len(lowest_first))
    if settings.varied and rate:
        _put_off_repeats(lowest_first, min(SHORTLIST * budget, LONGEST_SHORTLIST), rate, settings)
    low = take(lowest_first, math.ceil(round(settings.uncertain_share * budget, 6)), lambda _: True)
    in_effect = max([threshold, *(score.consistency or 0 for score in low)])
    bar = max(HIGH, in_effect)
    # A few votes understate consistency as often as they overstate it, so they rule nobody out.
    rest = [score for score in scored(low) if score.samples < samples or (score.consistency or 0) >= bar]
    high = take(rest, budget - len(low), lambda value: value >= bar)
    lacking = budget - len(low) - len(high)
    highest_first = sorted(scored(low + high) if lacking else [], key=lambda score: -(score.consistency or 0))
    fallback = take(highest_first, lacking, lambda _: True)

    notes = []
    if in_effect > threshold:
        notes.append(f"Too few fell under {threshold:.2f}, so the threshold in effect is {in_effect:.2f}.")
    if fallback:
        notes.append(f"Too few reached {bar:.2f}, so {len(fallback):,} confident cases are the next highest.")
    picks = [Pick(score.key, "uncertain", score.consistency or 0) for score in low]
    picks += [Pick(score.key, "confident", score.consistency or 0) for score in high + fallback]
    ranked = len(scored([]))
    drawn = sum(score.samples for score in table.values())
    return Selection(picks, in_effect, ranked, len(table) - ranked, drawn, notes)


def _put_off_repeats(
    ranked: list[Score], count: int, rate: Callable[[list[int]], dict[int, int]], settings: SelectionSettings
) -> None:
    """Reorder the first `count` that have any doubt, freshest first. Those under τ stay ahead of the rest."""
    places = list(islice((place for place, score in enumerate(ranked) if score.consistency != 1), count))
    staleness = rate([ranked[place].key for place in places])

    def order(score: Score) -> tuple[bool, int]:
        is_under = score.samples == settings.samples and (score.consistency or 0) <= settings.threshold
        return not is_under, staleness[score.key]

    for place, score in zip(places, sorted((ranked[place] for place in places), key=order), strict=True):
        ranked[place] = score


def check_selection(selection: Selection, diagnosis: str) -> None:
    if selection.unscored and not selection.picks:
        raise MisstepError(
            f"No solution could be ranked: under half of its outputs held a verdict. {diagnosis}".strip()
        )


def select_cases(
    engine: Engine,
    verifier: Verifier,
    candidates: Sequence[Solution],
    budget: int,
    settings: SelectionSettings = SelectionSettings(),  # noqa: B008
    *,
    seed: int = 0,
    judged: Judged = (),
) -> Selection:
    """Score the candidates and choose among them. Each pick's key is its position."""
    subjects = [Subject(*numbered) for numbered in enumerate(candidates)]
    watch = ParseWatch()

    def sample(trials: Iterable[Trial]) -> list[Score]:
        done = (
            subject for trial in run_trials(engine, verifier, trials, watch) for subject in trial.subjects
        )
        return [score(subject.key, subject.verdicts, settings.samples) for subject in done]

    def in_waves(block: list[int]) -> Trial:
        rule = settings.rule(budget / len(subjects))
        return Trial([subjects[i] for i in block], rule)

    def finish(keys: list[int]) -> list[Score]:
        return sample(Trial([subjects[i]], fixed_rule(settings.samples)) for i in keys)

    def rate(keys: list[int]) -> dict[int, int]:
        doubted = {i: find_doubted_step(candidates[i].steps, subjects[i].verdicts) for i in keys}
        return rate_staleness(doubted, judged)

    scores = sample(map(in_waves, split_blocks(range(len(subjects)), seed)))
    selection = choose_cases(scores, budget, finish, settings, seed, rate)
    check_selection(selection, watch.diagnose())
    return selection
