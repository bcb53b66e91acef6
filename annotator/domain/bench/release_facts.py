"""Gathering what a release's card says."""

from collections import Counter
from typing import Any

import msgspec
from django.db.models import Count, QuerySet
from django.utils import timezone

from annotator.domain.corpus.faithfulness import describe_summarizers
from annotator.domain.labeling.records import Labelled, name_solution, standing_labels
from annotator.models.bench import Release
from annotator.models.corpus import Solution
from annotator.models.labeling import Case, Kind, Label
from annotator.models.people import Project
from annotator.models.verifications import Evaluation
from learning.card.facts import Baseline, Change, Draw, Facts, Summarizer
from learning.card.markdown import ROWS_SHOWN
from learning.raters import measure_agreement
from learning.records import Record
from learning.types import CORRECT


class Tally:
    """Counts the records as they pass into the file, so that the card describes exactly those."""

    def __init__(self) -> None:
        self.labels: dict[int, int] = {}
        self.places: dict[int, tuple[int, str]] = {}
        self.balances: dict[str, dict[str, list[int]]] = {
            "subsets": {},
            "generators": {},
            "final_answers": {},
        }
        self.sources: Counter[str] = Counter()
        self.label_sources: Counter[str] = Counter()
        self.step_counts: Counter[int] = Counter()
        self.experts: set[str] = set()

    def count(self, labelled: Labelled) -> Record:
        record = labelled.record
        assert record.label is not None
        self.labels[labelled.solution_id] = record.label
        self.places[labelled.solution_id] = labelled.problem_id, record.subset
        graded = {True: "right", False: "wrong", None: "not graded"}[record.final_answer_correct]
        for balance, name in zip(
            self.balances.values(), (record.subset, record.generator, graded), strict=True
        ):
            balance.setdefault(name, [0, 0])[record.label != CORRECT] += 1
        self.sources[labelled.source] += 1
        self.label_sources[record.label_source] += 1
        self.step_counts[len(record.steps)] += 1
        self.experts.update(answer.pseudonym for answer in record.annotations)
        return record


def list_changes(previous: Release | None, tally: Tally) -> list[Change]:
    """Corrections first, then what left, then what is new."""
    if previous is None:
        return []
    before = dict(zip(previous.solution_ids, previous.labels, strict=True))
    changed = [pk for pk in before | tally.labels if before.get(pk) != tally.labels.get(pk)]
    names = dict(Solution.objects.filter(pk__in=changed).values_list("pk", "external_id"))
    changes = [
        Change(names.get(pk) or name_solution(pk), before.get(pk), tally.labels.get(pk)) for pk in changed
    ]
    return sorted(changes, key=lambda change: (change.before is None, change.after is None))


def gather_facts(
    project: Project, labels: QuerySet[Label], tally: Tally, previous: Release | None, changes: list[Change]
) -> Facts:
    cases = project.cases.filter(solution__problem__split="bench", solution__retired=False)
    # Disputed cases count too. Agreement among the agreed alone would flatter the experts.
    panels = cases.filter(kind=Kind.SEAT, votes__len__gt=1).values_list("votes").annotate(cases=Count("*"))
    rounds = project.rounds.filter(pk__in=labels.values("case__round")).order_by("number")
    summarizers = describe_summarizers(Solution.objects.filter(pk__in=labels.values("solution")))
    return Facts(
        project=project.name,
        date=timezone.localdate().isoformat(),
        solutions=len(tally.labels),
        problems=len({problem for problem, _ in tally.places.values()}),
        subsets=tally.balances["subsets"],
        generators=tally.balances["generators"],
        final_answers=tally.balances["final_answers"],
        sources=dict(tally.sources),
        label_sources=dict(tally.label_sources),
        step_counts=dict(tally.step_counts),
        first_errors=dict(Counter(tally.labels.values())),
        experts=len(tally.experts),
        simulated_experts=project.members.filter(simulated=True, pseudonym__in=tally.experts).count(),
        skips_third_expert=any(len(votes) == 2 for votes, _ in panels),
        guidelines=project.guidelines,
        draws=[
            Draw(each.number, each.budget, each.strategy, each.settings.get("quotas") or {})
            for each in rounds
        ],
        summarizers=[msgspec.convert(each._asdict(), Summarizer) for each in summarizers],
        agreement=measure_agreement({tuple(votes): count for votes, count in panels}),
        disputes=cases.filter(state__in=Case.IN_REVIEW).count(),
        excluded=cases.filter(state=Case.State.EXCLUDED).count(),
        contaminated=standing_labels(project, split="bench")
        .filter(solution__problem__contaminated=True)
        .count(),
        baselines=_measure_baselines(project, tally),
        previous=previous.name if previous else "",
        change_counts=dict(Counter(change.kind for change in changes)),
        changes=[change for change in changes[:ROWS_SHOWN] if change.kind != "added"],
    )


def _measure_baselines(project: Project, tally: Tally) -> list[Baseline]:
    """Each verifier's latest stored predictions, scored against this release's labels."""
    evaluations = Evaluation.objects.filter(verifier__project=project, split="bench").select_related(
        "verifier"
    )
    latest = evaluations.order_by("verifier", "with_reference", "-pk").distinct("verifier", "with_reference")
    baselines = [_score("Always “correct”", dict.fromkeys(tally.labels, CORRECT), tally)]
    for each in latest:
        name = each.verifier.name + (", with the reference" if each.with_reference else "")
        baselines.append(_score(name, dict(zip(each.solution_ids, each.predictions, strict=True)), tally))
    return [baseline for baseline in baselines if baseline]


def _score(name: str, predictions: dict[int, Any], tally: Tally) -> Baseline | None:
    from learning.metrics import Judged, measure

    rows = [
        Judged(str(problem), tally.labels[pk], predictions[pk], subset)
        for pk, (problem, subset) in tally.places.items()
        if pk in predictions
    ]
    if not rows:
        return None
    report = measure(rows)
    return Baseline(name, len(rows), report.processbench_f1, report.precise.accuracy, report.precise.f1)
