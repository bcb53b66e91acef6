from collections import Counter
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learning.raters import Share, krippendorff_alpha, measure_agreement

panels = st.lists(st.lists(st.integers(-1, 3), min_size=1, max_size=5).map(tuple), max_size=12)


def test_alpha_matches_krippendorffs_example_of_four_observers_with_gaps():
    units = [(1, 1, 1), (2, 2, 3, 2), (3,) * 4, (3,) * 4, (2,) * 4, (1, 2, 3, 4), (4,) * 4, (1, 1, 2, 1)]
    units += [(2,) * 4, (5, 5, 5), (1, 1), (3,)]
    assert krippendorff_alpha(Counter(units)) == pytest.approx(0.743, abs=0.0005)


def test_when_every_vote_is_correct_agreement_is_full_and_alpha_is_undefined():
    figures = measure_agreement({(-1, -1, -1): 5})
    assert (figures.cases, figures.exact, figures.alpha) == (5, Share(15, 15), None)


def test_raters_who_share_no_case_have_no_figure():
    figures = measure_agreement({(2,): 4, (-1,): 3})
    assert (figures.cases, figures.exact.value, figures.windowed.value, figures.alpha) == (
        0,
        None,
        None,
        None,
    )


def test_windowed_agreement_counts_neighbouring_errors_but_not_correct_beside_step_zero():
    figures = measure_agreement({(2, 3, 3): 1, (-1, 0, 5): 2})
    assert (figures.exact, figures.windowed) == (Share(1, 9), Share(3, 9))


@settings(derandomize=True, deadline=None)
@given(panels)
def test_alpha_equals_its_definition_over_ordered_pairs(units):
    pairable = [unit for unit in units if len(unit) > 1]
    values = [value for unit in pairable for value in unit]
    within = sum(a != b for a, b in permutations(values, 2))
    if not within:
        assert krippendorff_alpha(Counter(units)) is None
        return
    observed = sum((a != b) / (len(unit) - 1) for unit in pairable for a, b in permutations(unit, 2))
    assert krippendorff_alpha(Counter(units)) == pytest.approx(1 - observed * (len(values) - 1) / within)
