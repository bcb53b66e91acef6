import pytest

from learning.practice.task import TASKS, check, critique, generate, solve
from learning.types import CORRECT, MisstepError, Solution
from learning.verdicts import parse_verdict

DIGITS = TASKS["digits"]


def test_the_first_wrong_step_is_read_from_the_text():
    steps = ("$7 + 5$ ends in $2$.", "$2 \\times 13$ ends in $4$.", "$4 + 3$ ends in $1$.")

    assert check(DIGITS, Solution("", steps)) == (1, "The result ends in $6$, but the step gives 4.")
    with pytest.raises(MisstepError, match="no solution of the digits task"):
        check(DIGITS, Solution("", ("Let x be even.",)))


def test_the_clock_shows_twelve_and_never_zero():
    problem = "Set a twelve-hour clock to 3 o'clock, turn it 5 hours back, turn it 14 hours forward. Which?"

    assert solve(TASKS["clock"], problem).answer == "12"


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_half_of_the_solutions_to_distinct_problems_have_an_error_that_the_critique_finds(task):
    worked = generate(task, 400, seed=1)

    assert worked == generate(task, 400, seed=1) != generate(task, 400, seed=2)
    assert len({one.solution.problem for one in worked}) == 400
    assert 160 < sum(one.label == CORRECT for one in worked) < 240
    for one in worked:
        right = solve(task, one.solution.problem)
        assert (one.solution.steps == right.solution.steps) == (one.label == CORRECT)
        assert one.solution.reference_answer == right.answer
        assert parse_verdict(critique(task, one.solution), len(one.solution.steps)) == one.label
