import random

import pytest

from learning.metrics import Judged, compare_f1, measure, processbench_f1, wilson_interval


def judged(*groups, subset=""):
    pairs = [(label, prediction) for count, label, prediction in groups for _ in range(count)]
    return [Judged((subset, i), label, prediction, subset) for i, (label, prediction) in enumerate(pairs)]


@pytest.mark.parametrize(
    ("tp", "fn", "tn", "fp", "accuracy", "f1"),
    [(192, 1, 172, 35, 91.0, 91.4), (200, 41, 525, 234, 72.5, 59.3)],
)
def test_the_papers_rows_are_reproduced(tp, fn, tn, fp, accuracy, f1):
    precise = measure(judged((tp, -1, -1), (fn, -1, 2), (tn, 2, 2), (fp, 2, -1))).precise
    assert (precise.accuracy, precise.f1) == pytest.approx((accuracy, f1), abs=0.05)


def test_a_hit_is_precise_approximate_or_rough():
    report = measure(judged((190, -1, -1), (3, -1, 1), (174, 3, 3), (16, 3, 4), (13, 3, 0), (4, 0, -1)))
    assert report.processbench_f1 == pytest.approx(90.7, abs=0.05)
    figures = [(one.accuracy, one.f1) for one in (report.precise, report.approximate, report.rough)]
    assert figures == [pytest.approx(pair, abs=0.005) for pair in [(91, 91.35), (95, 95), (98.25, 98.19)]]


def test_no_verdict_is_a_miss_on_either_kind_of_solution():
    report = measure(judged((1, -1, None), (1, 0, None)))
    assert (report.rough.accuracy, report.processbench_f1, report.unanswered) == (0, 0, 2)


def test_the_baseline_is_the_f1_of_calling_everything_correct():
    report = measure(judged((51, -1, -1), (49, 1, -1)))
    assert report.always_correct_f1 == report.precise.f1 == pytest.approx(67.5, abs=0.05)


def test_processbench_averages_subsets_where_opv_pools_them():
    rows = judged((1, -1, -1), (1, 0, 0), subset="a") + judged((9, -1, -1), (9, 0, -1), subset="b")
    report = measure(rows)
    assert (report.processbench_f1, report.precise.accuracy) == (50, 55)
    assert [report.subsets[name].processbench_f1 for name in "ab"] == [100, 0]


def test_a_subset_with_one_kind_of_solution_is_pooled_and_never_dropped():
    rows = judged((1, -1, -1), (1, 0, 0), subset="a") + judged((1, 0, -1), subset="b")
    assert processbench_f1(rows) == pytest.approx(200 / 3)
    assert processbench_f1(judged((5, -1, -1))) is None


def test_copies_of_a_problem_do_not_narrow_the_interval():
    rows = judged((40, -1, -1), (10, -1, 0), (30, 1, 1), (20, 1, -1))
    low, high = measure(rows).precise.accuracy_interval
    assert (low, high) == pytest.approx((61, 79), abs=1.5)
    assert measure(rows * 10).precise.accuracy_interval == (low, high)


def test_intervals_cover_the_truth_about_19_times_in_20():
    draw, covered = random.Random(0), 0
    for _ in range(100):
        rows = []
        for problem in range(80):
            skill = draw.choice([0.6, 1.0])
            rows += [
                Judged(problem, label, label if draw.random() < skill else 3) for label in (-1, -1, 0, 0)
            ]
        low, high = measure(rows).processbench_f1_interval
        covered += low <= 80 <= high
    assert covered >= 89


def test_a_paired_difference_sees_a_gain_that_separate_intervals_hide():
    old = judged((70, -1, -1), (30, -1, 0), (60, 1, 1), (40, 1, -1))
    new = judged((70, -1, -1), (30, -1, 0), (68, 1, 1), (32, 1, -1))
    difference = compare_f1(new, old)
    assert 0 < difference.low < difference.value < difference.high
    assert difference.value == pytest.approx(processbench_f1(new) - processbench_f1(old))
    assert measure(new).processbench_f1_interval[0] < processbench_f1(old)


def test_wilsons_interval_matches_its_published_example():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
