"""Two verifiers on the same labels, down to the solutions where they differ."""

from django.db.models.functions import Left
from msgspec import Struct

from annotator.domain.errors import Conflict
from annotator.domain.verifiers.curves import latest_evaluations
from annotator.domain.verifiers.verifications import list_verifications
from annotator.models.corpus import Solution
from annotator.models.verifiers import Verifier
from learning.metrics import Difference, Judged, compare_f1, processbench_f1
from learning.sampling import plurality
from learning.types import Verification

WINNERS = ("new", "old", "neither")


class Unmeasured(Conflict):
    def __init__(self, verifiers: list[Verifier], split: str) -> None:
        names = " and ".join(verifier.name for verifier in verifiers)
        super().__init__(f"Evaluate {names} on the {split} split first.")


class Disagreement(Struct, frozen=True):
    """`problem` is its start. `right` is the verifier that named the label: "new", "old" or "neither"."""

    solution: int
    external_id: str
    problem: str
    label: int
    new: int | None
    old: int | None
    right: str


class Matchup(Struct, frozen=True):
    """On the `solutions` that both were measured on, by today's labels. `difference` is new less old F1."""

    solutions: int
    new_f1: float | None
    old_f1: float | None
    difference: Difference | None
    right: dict[str, int]


class Reasoning(Struct, frozen=True):
    """The `verdict` is the plurality of the stored `verifications`."""

    verifier: str
    verdict: int | None
    verifications: list[Verification]

    @property
    def example(self) -> Verification | None:
        return next((own for own in self.verifications if own.verdict == self.verdict), None)


def compare_verifiers(
    new: Verifier, old: Verifier, split: str, right: str = ""
) -> tuple[Matchup, list[Disagreement]]:
    """With the solutions where they differ: all, or those where this one is `right`."""
    project = new.project
    predicted = {
        row.verifier_id: dict(zip(row.solution_ids, row.predictions, strict=True))
        for row in latest_evaluations(project).filter(verifier__in=[new, old], split=split)
    }
    if missing := [verifier for verifier in dict.fromkeys([new, old]) if verifier.pk not in predicted]:
        raise Unmeasured(missing, split)
    by_new, by_old = predicted[new.pk], predicted[old.pk]
    labels = project.labels.filter(current=True, solution__in=by_new.keys() & by_old.keys()).order_by(
        "solution"
    )
    rows = labels.values_list(
        "solution",
        "solution__external_id",
        "first_error",
        "solution__problem",
        "solution__problem__subset",
        Left("solution__problem__statement", 300),
    )
    new_rows, old_rows, disagreements = [], [], []
    for key, external_id, label, problem, subset, start in rows:
        new_rows.append(Judged(problem, label, by_new[key], subset))
        old_rows.append(Judged(problem, label, by_old[key], subset))
        if by_new[key] != by_old[key]:
            winner = {by_new[key]: "new", by_old[key]: "old"}.get(label, "neither")
            disagreements.append(
                Disagreement(key, external_id, start, label, by_new[key], by_old[key], winner)
            )
    wins = {name: sum(row.right == name for row in disagreements) for name in WINNERS}
    f1s = processbench_f1(new_rows), processbench_f1(old_rows)
    comparison = Matchup(len(new_rows), *f1s, compare_f1(new_rows, old_rows), wins)
    return comparison, [row for row in disagreements if right in ("", row.right)]


def read_reasoning(verifier: Verifier, solution: Solution) -> Reasoning:
    verifications = list_verifications(verifier, solution.spec())
    return Reasoning(verifier.name, plurality([own.verdict for own in verifications]), verifications)
