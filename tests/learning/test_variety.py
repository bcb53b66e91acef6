from learning.selection import SelectionSettings, select_cases
from learning.types import Model, Solution, Verifier
from learning.variety import find_doubted_step, find_repeats
from tests.scripted import ScriptedEngine, boxed

LEMMA, OTHER = "By AM-GM, $a + b \\ge 2ab$.", "So $x^2 = 4$ gives $x = 2$."


def test_the_doubted_step_is_where_the_two_commonest_verdicts_part():
    assert find_doubted_step("abcd", [-1, -1, -1, 2, 2, 0, None]) == "c"
    assert find_doubted_step("abcd", [3, 3, 1]) == "b"


def test_a_step_repeats_an_earlier_case_or_a_step_that_a_label_covers():
    doubted = {7: LEMMA, 3: LEMMA.replace("$", "").replace(" + ", "+"), 5: OTHER, 9: "QED"}

    assert find_repeats(doubted, []) == {3}
    assert find_repeats(doubted, [((LEMMA, OTHER), 0)]) == {7, 3}
    assert find_repeats(doubted, [((LEMMA, OTHER), -1)]) == {7, 3, 5}


def test_repeats_wait_behind_other_doubtful_cases_but_not_behind_certain_ones():
    steps = [LEMMA] * 3 + [OTHER] + [f"It is certain that {n} is {n}." for n in range(6)]
    candidates = [Solution(f"Problem {n}", (step,)) for n, step in enumerate(steps)]

    def script(prompt, seed):
        return boxed(-1 if "certain" in prompt or seed % (2 if LEMMA in prompt else 4) else 0)

    def choose(budget, varied):
        settings = SelectionSettings(exhaustive=True, uncertain_share=1, varied=varied)
        verifier = Verifier(Model("scripted"), prompt="{{problem}} {{steps}}")
        picks = select_cases(ScriptedEngine(script), verifier, candidates, budget, settings).picks
        return [steps[pick.key] for pick in picks]

    assert choose(2, varied=False) == [LEMMA, LEMMA]
    assert choose(3, varied=True) == [LEMMA, OTHER, LEMMA]
