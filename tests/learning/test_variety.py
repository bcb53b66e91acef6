import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from learning.selection import Score, SelectionSettings, choose_cases, select_cases
from learning.types import Model, Solution, Verifier
from learning.variety import find_doubted_step, rate_staleness
from tests.scripted import ScriptedEngine, boxed

STEPS = ["First, 2 + 2 is 4.", "Then 4 times 7 is 28.", "So the answer is 28."]


@pytest.mark.parametrize(
    ("verdicts", "step"), [([-1, -1, 1], 1), ([2, 2, 1, 0], 1), ([2, -1, -1, 2, 0], 2), ([None, -1], 0)]
)
def test_the_doubted_step_is_where_the_two_commonest_verdicts_part(verdicts, step):
    assert find_doubted_step(STEPS, verdicts) == STEPS[step]


def test_a_step_is_stale_once_a_label_covers_it_and_staler_behind_its_twin():
    doubted = {7: STEPS[1], 8: STEPS[2], 9: "Then  $4$ times $7$ is $28$", 10: "Then 4 times 7 is 27."}
    assert rate_staleness(doubted, []) == {7: 0, 8: 0, 9: 2, 10: 0}
    assert rate_staleness(doubted, [(STEPS, -1)]) == {7: 1, 8: 1, 9: 2, 10: 0}
    assert rate_staleness(doubted, [(STEPS, 1)])[8] == 0, "a label vouches for nothing after the error"


def test_cases_that_fail_for_one_reason_do_not_fill_the_round():
    def script(prompt, seed):
        """Least sure of one common claim, and a little unsure of each rare one."""
        doubt = {"common": 0.5, "rare": 0.3, "plain": 0}[re.search(r"the (\w+) claim", prompt)[1]]
        return boxed(0 if random.Random(f"{prompt} {seed}").random() < doubt else -1)

    claims = ["common claim"] * 60 + [f"rare claim {n}" for n in range(20)] + ["plain claim"] * 120
    pool = [Solution(f"Problem {n}", (f"By the {claim} we are done.",)) for n, claim in enumerate(claims)]

    def count_common(**settings):
        options = SelectionSettings(exhaustive=True, threshold=0.25, **settings)
        picks = select_cases(ScriptedEngine(script), Verifier(Model("m")), pool, 10, options).picks
        return sum(pick.key < 60 for pick in picks if pick.reason == "uncertain")

    assert count_common() == 1
    assert count_common(varied=False) >= 6


@given(
    st.lists(st.tuples(st.integers(2, 16), st.integers(0, 2)), min_size=1, max_size=60), st.integers(1, 30)
)
def test_no_case_over_the_threshold_displaces_one_under_it(rows, budget):
    scores = [Score(key, 16, votes / 16) for key, (votes, _) in enumerate(rows)]
    rate = lambda keys: {key: rows[key][1] for key in keys}  # noqa: E731
    picks = choose_cases(scores, budget, list, SelectionSettings(), 0, rate).picks
    uncertain = [pick.consistency for pick in picks if pick.reason == "uncertain"]
    under = sum(score.consistency <= 0.5 for score in scores)
    assert sum(value <= 0.5 for value in uncertain) == min(under, len(uncertain))
    assert len({pick.key for pick in picks}) == min(budget, len(rows))
