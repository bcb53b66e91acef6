from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from learning.quotas import allocate


def totals(taken, place):
    counts = Counter()
    for cell, count in taken.items():
        counts[cell[place]] += count
    return counts


def test_a_pool_that_is_mostly_sound_still_gives_half_wrong_answers():
    assert allocate(100, {(True,): 900, (False,): 100}, ["equal"]) == {(True,): 50, (False,): 50}


def test_weights_set_the_shares_and_a_value_with_none_is_not_drawn():
    assert allocate(40, {("a",): 99, ("b",): 99, ("c",): 99}, [{"a": 3, "b": 1, "gone": 4}]) == {
        ("a",): 30,
        ("b",): 10,
    }


def test_the_others_make_up_for_a_scarce_value():
    assert allocate(90, {("a",): 10, ("b",): 99, ("c",): 99}, ["equal"]) == {
        ("a",): 10,
        ("b",): 40,
        ("c",): 40,
    }


def test_both_columns_get_their_shares_though_one_subset_has_few_wrong_answers():
    sizes = {("easy", True): 500, ("easy", False): 10, ("hard", True): 500, ("hard", False): 500}
    taken = allocate(100, sizes, ["equal", "equal"])
    assert totals(taken, 0) == {"easy": 50, "hard": 50}
    assert totals(taken, 1) == {True: 50, False: 50}


@given(
    st.integers(0, 60),
    st.dictionaries(st.tuples(st.sampled_from("abc"), st.booleans()), st.integers(1, 20)),
    st.dictionaries(st.sampled_from("abd"), st.floats(1e-6, 1e9), min_size=1),
)
def test_the_budget_is_spent_whenever_it_can_be_and_no_cell_is_overdrawn(budget, sizes, weights):
    taken = allocate(budget, sizes, [weights, "equal"])
    assert taken.total() == min(budget, sum(size for cell, size in sizes.items() if cell[0] in weights))
    assert all(count <= sizes[cell] and cell[0] in weights for cell, count in taken.items())
