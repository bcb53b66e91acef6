"""How well predictions match first-error labels, in percent, with 95% intervals clustered by problem.

Two different F1s are in use. OPV's takes a correct solution as the positive class, counts a missed or
misplaced error as a false positive, and pools subsets. ProcessBench's is the harmonic mean of exact
accuracy on faulty and on correct solutions, averaged over subsets.
"""

import math
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from msgspec import Struct

from learning.types import CORRECT, MisstepError

RESAMPLES = 2000
Interval = tuple[float, float]

# Each row falls in one cell. The last four are faulty solutions, from the best prediction to the worst.
PASSED, REJECTED, EXACT, NEAR, FAR, MISSED = range(6)


class Judged(Struct, frozen=True):
    """A label beside a prediction. None, for a verifier that gave no verdict, is always a miss."""

    problem: Hashable
    label: int
    prediction: int | None
    subset: str = ""


class Criterion(Struct, frozen=True):
    """Accuracy and OPV's F1 under one reading of a hit."""

    accuracy: float
    f1: float | None
    accuracy_interval: Interval | None
    f1_interval: Interval | None
    true_positives: int
    false_negatives: int
    true_negatives: int
    false_positives: int


class Report(Struct, frozen=True):
    """A figure is None where it is undefined, as ProcessBench's F1 is without both kinds of solution."""

    solutions: int
    faulty: int
    correct: int
    unanswered: int
    processbench_f1: float | None
    processbench_f1_interval: Interval | None
    accuracy_on_faulty: float | None
    accuracy_on_correct: float | None
    precise: Criterion
    approximate: Criterion
    rough: Criterion
    always_correct_f1: float | None
    subsets: dict[str, "Report"] = {}


class Difference(Struct, frozen=True):
    value: float
    low: float
    high: float


def measure(rows: Sequence[Judged]) -> Report:
    if not rows:
        raise MisstepError("There are no labelled solutions to measure against.")
    by_subset: dict[str, list[Judged]] = {}
    for row in rows:
        by_subset.setdefault(row.subset, []).append(row)
    (counts,), (resampled,) = _tabulate(rows)
    cells = counts.sum(axis=0)

    def estimate(statistic: Callable[[np.ndarray], np.ndarray]) -> tuple[float | None, Interval | None]:
        return _number(statistic(counts)), _interval(statistic(resampled))

    def criterion(worst_hit: int) -> Criterion:
        accuracy, accuracy_interval = estimate(lambda table: _accuracy(*_confusion(table, worst_hit)))
        f1, f1_interval = estimate(lambda table: _opv_f1(*_confusion(table, worst_hit)))
        confusion = map(int, _confusion(counts, worst_hit))
        return Criterion(accuracy or 0.0, f1, accuracy_interval, f1_interval, *confusion)

    correct, faulty = cells[:EXACT].sum(), cells[EXACT:].sum()
    return Report(
        len(rows),
        int(faulty),
        int(correct),
        sum(row.prediction is None for row in rows),
        *estimate(_processbench_f1),
        _number(_percent(cells[EXACT], faulty)),
        _number(_percent(cells[PASSED], correct)),
        criterion(EXACT),
        criterion(NEAR),
        criterion(FAR),
        _number(_percent(2 * correct, 2 * correct + faulty)),
        {name: measure(own) for name, own in sorted(by_subset.items())} if len(by_subset) > 1 else {},
    )


def processbench_f1(rows: Sequence[Judged]) -> float | None:
    return _number(_processbench_f1(_tabulate(rows, resamples=0)[0][0])) if rows else None


def compare_f1(new: Sequence[Judged], old: Sequence[Judged]) -> Difference | None:
    """New less old ProcessBench F1 on the same solutions, in the same order, resampled together."""
    if [(row.problem, row.label) for row in new] != [(row.problem, row.label) for row in old]:
        raise ValueError("A paired comparison needs the same solutions in the same order.")
    if not new:
        return None
    counts, resampled = _tabulate(new, old)
    value = _number(_processbench_f1(counts[0]) - _processbench_f1(counts[1]))
    interval = _interval(_processbench_f1(resampled[0]) - _processbench_f1(resampled[1]))
    return None if value is None else Difference(value, *(interval or (-100.0, 100.0)))


def wilson_interval(hits: int, total: int) -> Interval:
    """The 95% interval of a share, from 0 to 1."""
    if not total:
        return 0.0, 1.0
    z = 1.959964
    centre, spread = hits + z * z / 2, z * math.sqrt(hits * (total - hits) / total + z * z / 4)
    return max(0.0, (centre - spread) / (total + z * z)), min(1.0, (centre + spread) / (total + z * z))


def _cell(row: Judged) -> int:
    if row.label == CORRECT:
        return PASSED if row.prediction == CORRECT else REJECTED
    if row.prediction is None or row.prediction == CORRECT:
        return MISSED
    return min(EXACT + abs(row.prediction - row.label), FAR)


def _tabulate(*systems: Sequence[Judged], resamples: int = RESAMPLES) -> tuple[np.ndarray, np.ndarray]:
    """Counts by [system, subset, cell], and by [system, resample, subset, cell] over drawn problems."""
    rows = systems[0]
    problems = {problem: i for i, problem in enumerate(dict.fromkeys(row.problem for row in rows))}
    kinds = {(row.subset, row.label == CORRECT) for row in rows}
    names = {subset: i for i, subset in enumerate(sorted({subset for subset, _ in kinds}))}
    if len(kinds) < 2 * len(names):
        # A subset with one kind of solution has no F1 to average. Pooling leaves no label out.
        names = dict.fromkeys(names, 0)
    table = np.zeros((len(problems), len(systems), max(names.values()) + 1, MISSED + 1), dtype=np.int32)
    where = [problems[row.problem] for row in rows], [names[row.subset] for row in rows]
    for system, judged in enumerate(systems):
        np.add.at(table, (where[0], system, where[1], [_cell(row) for row in judged]), 1)
    # Problems with the same counts are interchangeable, and there are few such patterns.
    patterns, frequency = np.unique(table.reshape(len(problems), -1), axis=0, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(problems), frequency / len(problems), size=resamples)
    resampled = (draws @ patterns.astype(float)).reshape(resamples, *table.shape[1:])
    return table.sum(axis=0), resampled.swapaxes(0, 1)


def _confusion(table: np.ndarray, worst_hit: int) -> tuple[np.ndarray, ...]:
    cells = table.sum(axis=-2)
    hits, misses = cells[..., EXACT : worst_hit + 1], cells[..., worst_hit + 1 :]
    return cells[..., PASSED], cells[..., REJECTED], hits.sum(axis=-1), misses.sum(axis=-1)


def _accuracy(tp: np.ndarray, fn: np.ndarray, tn: np.ndarray, fp: np.ndarray) -> np.ndarray:
    return _percent(tp + tn, tp + fn + tn + fp)


def _opv_f1(tp: np.ndarray, fn: np.ndarray, tn: np.ndarray, fp: np.ndarray) -> np.ndarray:
    return _percent(2 * tp, 2 * tp + fn + fp)


def _processbench_f1(table: np.ndarray) -> np.ndarray:
    on_correct = _percent(table[..., PASSED], table[..., :EXACT].sum(axis=-1))
    on_faulty = _percent(table[..., EXACT], table[..., EXACT:].sum(axis=-1))
    total = on_correct + on_faulty
    by_subset = 2 * on_correct * on_faulty / np.where(total == 0, 1, total)
    # A resample may miss one kind of solution in a small subset; the others then stand for it.
    return _percent(np.nansum(by_subset, axis=-1), np.isfinite(by_subset).sum(axis=-1)) / 100


def _percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return 100 * part / np.where(whole == 0, np.nan, whole)


def _number(value: np.ndarray) -> float | None:
    return None if np.isnan(value) else round(float(value), 10)


def _interval(values: np.ndarray) -> Interval | None:
    defined = values[np.isfinite(values)]
    if not len(defined):
        return None
    low, high = np.percentile(defined, [2.5, 97.5])
    return round(float(low), 10), round(float(high), 10)
