from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learning.agreement import agree, agree_early, is_ambiguous, within_window

vote = st.integers(-1, 8)
panel = st.tuples(vote, vote, vote)
seeded = settings(derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("votes", "label"),
    [
        ((-1, -1, -1), -1),
        ((-1, -1, 4), None),
        ((-1, 4, 4), 4),
        ((-1, 0, 5), None),
        ((1, 3, 5), None),
        ((2, 3, 7), 2),
        ((2, 3, 3), 3),
        ((2, 3, 4), 3),
        ((-1, 2, 3), 2),
        ((2, 4, 4), 4),
    ],
)
def test_the_agreement_table_holds_in_every_order(votes, label):
    assert {agree(order) for order in permutations(votes)} == {label}


def test_correct_is_no_neighbour_of_step_zero():
    assert not within_window(-1, 0)
    assert agree((-1, -1, 0)) is None


def test_two_votes_are_not_a_panel():
    with pytest.raises(ValueError, match="takes 3 votes"):
        agree((4, 4))


@pytest.mark.parametrize(
    ("votes", "ambiguous"),
    [((-1, -1, -1), False), ((2, 3, 3), False), ((2, 3, 4), True), ((-1, 0, 0), True), ((4, 4), False)],
)
def test_a_case_is_ambiguous_unless_all_votes_share_a_window(votes, ambiguous):
    assert is_ambiguous(votes) is ambiguous


@seeded
@given(panel)
def test_a_label_exists_exactly_when_all_say_correct_or_two_errors_are_close(votes):
    close = any(a >= 0 and b >= 0 and abs(a - b) <= 1 for a, b in permutations(votes, 2))
    assert (agree(votes) is not None) == (close or set(votes) == {-1})


@seeded
@given(panel)
def test_a_label_is_a_vote_that_somebody_gave(votes):
    assert agree(votes) in {*votes, None}


@seeded
@given(panel, st.integers(1, 5))
def test_sound_steps_put_in_front_move_the_label_with_them(votes, shift):
    def move(index):
        return index if index in (-1, None) else index + shift

    assert agree([move(index) for index in votes]) == move(agree(votes))


def test_an_early_label_is_one_that_no_third_vote_can_change():
    for first in range(-1, 8):
        for second in range(-1, 8):
            outcomes = {agree((first, second, third)) for third in range(-1, 10)}
            fixed = outcomes.pop() if len(outcomes) == 1 else None
            assert agree_early(first, second) == fixed
