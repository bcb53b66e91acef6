"""A round's cases, queued for the workbench's tests."""

from annotator.domain.cases import Pick, open_cases
from annotator.models.rounds import Round
from tests.factories import add_solutions


def queue_cases(project, n, **fields):
    number = project.rounds.count() + 1
    round = Round.objects.create(
        project=project, number=number, budget=n, strategy="random", train=False, state="annotating"
    )
    open_cases(round, [Pick(solution.pk) for solution in add_solutions(project, n, **fields)])
    return round
