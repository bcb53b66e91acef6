from annotator.domain.labeling.cases import count_cases
from annotator.domain.rounds import estimates
from annotator.domain.rounds.tallies import Tally, count_labels
from annotator.models.corpus import Problem, Solution
from tests.factories import add_solutions
from tests.labeling import seat, start_round


def test_label_counts_follow_a_problem_that_moves_and_a_solution_that_retires(project):
    moved, retired, _ = add_solutions(project, 3, label=1)
    add_solutions(project, 2, split="bench", label=-1)
    assert count_labels(project) == {"train": Tally(3, 0), "validation": Tally(), "bench": Tally(0, 2)}

    Problem.objects.filter(pk=moved.problem_id).update(split="bench")
    Solution.objects.filter(pk=retired.pk).update(retired=True)
    assert count_labels(project) == {"train": Tally(1, 0), "validation": Tally(), "bench": Tally(1, 2)}

    Solution.objects.filter(pk=retired.pk).update(retired=False)
    assert count_labels(project)["train"] == Tally(2, 0)


def test_a_case_that_is_only_held_or_declined_is_no_answer(project, cast, rest):
    round = start_round(project, 1)
    answers, declines, holds = seat(rest, cast.ann, cast.bob, cast.cy)
    answers.label(-1)
    declines.decline("outside")
    holds.claim()
    assert count_cases(round)["answers"] == 1


def test_a_large_pool_is_counted_roughly_and_a_small_one_exactly(project, monkeypatch):
    add_solutions(project, 303)
    pool = project.solutions.all()
    assert estimates._count_roughly(project, pool, 1000) == 303
    assert estimates._count_roughly(project, pool, 40) == 40

    monkeypatch.setattr(estimates, "COUNTED_EXACTLY", 10)
    monkeypatch.setattr(estimates, "PROBES", 30)
    assert estimates._count_roughly(project, pool, 1000) == 310
    assert estimates._count_roughly(project, pool, 40) == 40
