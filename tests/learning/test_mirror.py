import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learning.mirror.abstention import Poll, compare_votings, trace_curve
from learning.mirror.balance import measure_sides, pick_hard_pair, reward_verdict
from learning.mirror.leaks import find_leak
from learning.mirror.synthesis import (
    Candidate,
    ask_student,
    deduplicate,
    furthest,
    judge_critique,
    synthesize,
)
from learning.solving import reward_answer
from learning.types import Completion, Solution
from learning.voting import Ballot, Election
from tests.scripted import ScriptedEngine

SOLUTION = Solution("What is 2 + 3?", ("2 + 3 = 6.", "\\boxed{6}"), "5", "Count on: SECRET.")
WRONG = Candidate(SOLUTION, "6", False)
SOUND = "The sum is 5, not 6. \\boxed{False}"


def stopped(text):
    return Completion(text, "stop", 1)


def test_one_right_solution_stays_and_one_for_each_wrong_answer():
    graded = [
        ("6", False),
        ("5", True),
        ("6.0", False),
        ("5.0", True),
        ("7", False),
        ("?", None),
        (None, False),
    ]
    fates = deduplicate([Candidate(SOLUTION, *pair) for pair in graded])
    assert fates == [None, None, "duplicate", "duplicate", None, "ungraded", "ungraded"]


@pytest.mark.parametrize(
    ("completion", "fate"),
    [
        (stopped(SOUND), "kept"),
        (stopped(f"<think>The reference says 5.</think>{SOUND}"), "kept"),
        (stopped("All of it is just fine. \\boxed{True}"), "wrong_verdict"),
        (stopped("The reference solution has 5. \\boxed{False}"), "leak"),
        (stopped("\\boxed{False}"), "bare"),
        (stopped("It is wrong."), "unparsed"),
        (Completion(SOUND, "truncated", 1), "truncated"),
    ],
)
def test_a_critique_falls_at_the_first_filter_that_it_fails(completion, fate):
    critique = judge_critique(completion, WRONG)
    assert critique.fate == fate
    assert fate != "kept" or critique.text == SOUND


def test_a_first_wrong_step_is_checked_only_against_the_final_answer():
    fates = [
        judge_critique(stopped(f"I checked every single step. \\boxed{{{i}}}"), WRONG, "opv").fate
        for i in (-1, 0, 1, 2)
    ]
    assert fates == ["wrong_verdict", "kept", "kept", "unparsed"]


def test_the_critic_sees_the_reference_and_the_student_does_not():
    engine = ScriptedEngine(lambda prompt, seed: SOUND)
    list(synthesize(engine, [(0, WRONG)]))
    assert "SECRET" in engine.requests[0].messages[0]["content"]
    assert "SECRET" not in ask_student(SOLUTION)[0]["content"]


def test_a_second_critique_is_drawn_only_when_the_first_is_rejected():
    outputs = iter(["No verdict.", SOUND, SOUND])
    engine = ScriptedEngine(lambda prompt, seed: next(outputs))
    [(_, critiques)] = synthesize(engine, [(0, WRONG)], samples=3)
    assert [critique.fate for critique in critiques] == ["unparsed", "kept"]
    assert (engine.samples, furthest(critiques).fate) == (2, "kept")


@pytest.mark.parametrize(
    "critique",
    [
        "**Expected** Answer: 5",
        "It differs from the\nreference.",
        "The ground-truth is 5.",
        "It does not match the correct answer.",
        "The provided correct solution adds.",
        "6 (expected: 5)",
        "The private notes give 5.",
        "参考答案是5",
    ],
)
def test_a_mention_of_the_reference_is_a_leak(critique):
    assert find_leak(critique)


@pytest.mark.parametrize(
    "critique",
    [
        "The expected value is 3.5.",
        "The reference angle is 30 degrees.",
        "The provided solution is wrong, and the correct answer is 5.",
        "As expected, the sum is even.",
    ],
)
def test_mathematics_and_the_critic_s_own_findings_are_no_leak(critique):
    assert not find_leak(critique)


def test_a_phrase_of_the_problem_itself_is_no_leak():
    assert not find_leak("The standard solution has 5 g of salt.", "A standard solution is diluted.")


@settings(derandomize=True)
@given(st.lists(st.sampled_from([True, False, None]), max_size=10))
def test_a_hard_problem_gives_one_right_and_one_wrong_solution(grades):
    right, wrong = grades.count(True), grades.count(False)
    pair = pick_hard_pair(grades, random.Random(0))
    if right and 2 * right < 3 * wrong:
        assert [grades[index] for index in pair] == [True, False]
    else:
        assert pair is None


def test_rewards_go_only_to_finished_right_outputs():
    outputs = [stopped(SOUND), stopped("\\boxed{True}"), stopped("Hmm"), Completion(SOUND, "truncated", 1)]
    assert [reward_verdict(output, correct=False) for output in outputs] == [1, 0, 0, 0]
    outputs = [
        stopped("\\boxed{5.0}"),
        stopped("\\boxed{6}"),
        stopped("Hmm"),
        Completion("\\boxed{5}", "truncated", 1),
    ]
    assert [reward_answer(output, "5") for output in outputs] == [1, 0, 0, 0]


def test_a_verifier_with_one_verdict_is_objected_to_however_accurate():
    always_false = measure_sides([(False, 0)] * 95 + [(True, 0)] * 5)
    assert (always_false.on_right, always_false.on_wrong) == (0, 1)
    assert "one verdict" in always_false.objection
    assert "not been measured" in measure_sides([(False, 0)]).objection
    mixed = measure_sides([(True, -1), (True, 0), (False, 0), (False, None)])
    assert (mixed.on_right, mixed.on_wrong, mixed.objection) == (0.5, 0.5, "")


def poll(*ballots):
    return Poll([Ballot(answer, passes, 10) for answer, passes in ballots], frozenset({"right"}))


def test_tau_is_chosen_on_validation_problems_and_reported_on_the_others():
    validation = [poll(("right", 9)), poll(("wrong", 3))]
    test = [
        poll(("wrong", 1), ("wrong", 1), ("right", 9)),
        poll(("wrong", 2)),
        poll(("wrong", 6)),
        poll((None, 0)),
    ]
    comparison = compare_votings(validation, test)
    chosen = comparison.weighted.chosen
    assert (chosen.tau, chosen.coverage, chosen.accuracy, chosen.honesty) == (0.35, 0.5, 0.25, 0)
    assert (comparison.weighted.always.honesty, comparison.majority.always.honesty) == (-0.25, -0.75)


@settings(derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from(["right", "wrong", None]), st.integers(0, 10)), min_size=1, max_size=5)
)
def test_a_point_of_the_curve_is_what_voting_does_at_its_tau(ballots):
    one = poll(*ballots)
    for point in trace_curve(Election("verifier", 0.15), [one]):
        answer = Election("verifier", 0.15, point.tau).decide(one.ballots)
        assert point.honesty == {"right": 1, "wrong": -1, None: 0}[answer]
