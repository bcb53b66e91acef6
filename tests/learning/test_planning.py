import pytest
from hypothesis import given
from hypothesis import strategies as st

from learning.metrics import Judged, measure
from learning.planning import find_cut, predict_margin, share_budget

counts = st.integers(0, 50_000)


@given(st.integers(1, 10**6), st.fixed_dictionaries({"train": counts, "validation": counts, "bench": counts}))
def test_the_shares_spend_the_budget_exactly(budget, have):
    shares = share_budget(budget, have)
    assert sum(shares.values()) == budget
    assert min(shares.values()) >= 0


@pytest.mark.parametrize(
    ("budget", "have", "shares"),
    [
        (150, {}, (70, 50, 30)),
        (1_000, {}, (700, 100, 200)),
        (40_000, {}, (37_300, 500, 2_200)),
        (100, {"train": 900}, (0, 100, 0)),
        (100, {"validation": 400, "bench": 400}, (100, 0, 0)),
    ],
)
def test_held_out_splits_get_what_they_lack_and_training_the_rest(budget, have, shares):
    assert tuple(share_budget(budget, have).values()) == shares


@pytest.mark.parametrize(
    ("labels", "on_faulty", "on_correct", "faulty_share"),
    [(200, 0.7, 0.7, 0.5), (1_000, 0.45, 0.9, 0.3), (2_000, 0.9, 0.95, 0.6)],
)
def test_the_predicted_interval_is_the_one_that_an_evaluation_then_gives(
    labels, on_faulty, on_correct, faulty_share
):
    faulty, rows = round(labels * faulty_share), []
    for label, miss, size, accuracy in ((1, -1, faulty, on_faulty), (-1, 1, labels - faulty, on_correct)):
        rows += [Judged((label, i), label, label if i < accuracy * size else miss) for i in range(size)]
    low, high = measure(rows).processbench_f1_interval
    assert predict_margin(labels, on_faulty, on_correct, faulty_share) == pytest.approx(
        (high - low) / 2, rel=0.08
    )


def test_no_interval_is_promised_without_both_kinds_of_solution():
    assert predict_margin(1, 0.7, 0.7, 0.5) is None


@pytest.mark.parametrize(("share", "cut"), [(0.05, 0.25), (0.1, 0.25), (0.11, 0.5), (1, 1.0)])
def test_the_cut_is_the_lowest_score_that_takes_in_the_share(share, cut):
    assert find_cut({1.0: 70, 0.25: 10, 0.5: 20}, share) == cut
