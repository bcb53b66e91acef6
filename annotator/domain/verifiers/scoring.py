"""Scoring the pool with a verifier, and choosing a round's cases from the scores."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
from django.db import connection
from django.db.models import Exists, OuterRef

from annotator.domain.bulk import fetch
from annotator.domain.errors import parse_field
from annotator.domain.jobs.runs import Run
from annotator.domain.labeling.cases import Pick
from annotator.domain.verifiers import chunks
from annotator.domain.verifiers.engines import keep_loaded, open_verifier
from annotator.domain.verifiers.verifications import list_verifications
from annotator.models.corpus import Solution
from annotator.models.labeling import Case
from annotator.models.verifications import Chunk, PoolScore, VerificationBatch
from annotator.models.verifiers import Verifier
from learning import selection, types
from learning.engines import Engine
from learning.sampling import ParseWatch, Subject, Trial, fixed_rule, run_trials
from learning.selection import Score, SelectionSettings, score

Votes = dict[int, list[int | None]]
LATEST_SCORES = 10_000


def choose_cases(
    run: Run, verifier: Verifier, candidate_ids: list[int], budget: int, seed: int, settings: dict[str, Any]
) -> tuple[list[Pick], dict[str, Any]]:
    """Score what is not yet scored, and choose. A repeat samples nothing and gives the same choice."""
    options = parse_field(settings, SelectionSettings, field="selection")
    with keep_loaded(verifier.model):
        scores = _score_candidates(run.part(0, 0.95), verifier, candidate_ids, budget, seed, options)
        with open_verifier(run, verifier) as engine:
            finish = partial(_finish_scores, run, engine, verifier, options.samples)
            chosen = selection.choose_cases(scores, budget, finish, options, seed)
    if not chosen.picks:
        selection.check_selection(chosen, _diagnose(verifier, candidate_ids[:20]))
    for note in chosen.notes:
        run.log(note)
    report = msgspec.to_builtins(msgspec.structs.replace(chosen, picks=[]))
    del report["picks"]
    report |= {"candidates": len(candidate_ids), "exhaustive_samples": options.samples * len(candidate_ids)}
    return [Pick(pick.key, pick.reason, pick.consistency) for pick in chosen.picks], report


def _score_candidates(
    run: Run, verifier: Verifier, ids: list[int], budget: int, seed: int, options: SelectionSettings
) -> list[Score]:
    share = budget / max(1, len(ids))
    rule = options.rule(share)
    scores: list[Score] = []
    unfinished = []
    for block in selection.split_blocks(ids, seed):
        votes = _load_reusable_votes(verifier, block)
        everyone = [votes.get(pk, []) for pk in block]
        if any(count > len(own) for count, own in zip(rule(everyone), everyone, strict=True)):
            unfinished.append(block)
        else:
            scores += [score(pk, own, options.samples) for pk, own in votes.items()]
    if unfinished:
        params = {"settings": msgspec.to_builtins(options), "share": share, "total": len(unfinished)}
        chunks.share_out(
            run, unfinished, verifier.model.queue, score_chunks, verifier_id=verifier.pk, **params
        )
    for block in unfinished:
        scores += [score(pk, own, options.samples) for pk, own in _load_votes(verifier.pk, block).items()]
    return scores


def _finish_scores(
    run: Run, engine: Engine, verifier: Verifier, samples: int, ids: list[int]
) -> Iterator[Score]:
    run.progress(0.95, "Checking the chosen cases in full")
    for start in range(0, len(ids), selection.BLOCK):
        subjects = _load_subjects(verifier, ids[start : start + selection.BLOCK])
        list(run_trials(engine, verifier.spec(), [Trial(subjects, fixed_rule(samples))]))
        with run.writing():
            _save_scores(verifier, subjects, samples)
        yield from (score(subject.key, subject.verdicts, samples) for subject in subjects)


def score_chunks(run: Run, verifier_id: int, settings: dict[str, Any], share: float, total: int) -> None:
    """The scoring job's own share of the work, and the whole of a helper's."""
    verifier = Verifier.objects.select_related("model").get(pk=verifier_id)
    options = parse_field(settings, SelectionSettings, field="selection")
    open_chunks: dict[Trial, Chunk] = {}
    left = chunks.count_chunks_left(run)

    def trials() -> Iterator[Trial]:
        for chunk in chunks.take_chunks(run):
            trial = Trial(_load_subjects(verifier, chunk.solution_ids), options.rule(share))
            open_chunks[trial] = chunk
            yield trial

    def report(draws: object) -> None:
        drawn = sum(len(subject.verdicts) for trial in open_chunks for subject in trial.subjects)
        planned = sum(options.plan_samples(len(trial.subjects), share) for trial in open_chunks)
        run.progress((total - left + len(open_chunks) * min(drawn / planned, 1)) / total, "Scoring the pool")

    watch = ParseWatch(report, proven=verifier.pool_scores.filter(consistency__isnull=False).exists())
    with open_verifier(
        run, verifier, options.plan_samples(chunks.count_solutions_left(run), share)
    ) as engine:
        for trial in run_trials(engine, verifier.spec(), trials(), watch):
            with run.writing():
                _save_scores(verifier, trial.subjects, options.samples)
                open_chunks.pop(trial).delete()
            left = chunks.count_chunks_left(run)


def count_by_consistency(verifier: Verifier) -> Counter[float]:
    """The latest scores, which are a random sample since blocks are scored in random order.

    Queued solutions are left out: they were the least consistent, and would promise too low a cut.
    """
    queued = Case.objects.filter(solution=OuterRef("solution")).exclude(state=Case.State.CLOSED)
    scores = verifier.pool_scores.filter(~Exists(queued), consistency__isnull=False)
    return Counter(
        value for (value,) in fetch(scores.order_by("-pk").values_list("consistency")[:LATEST_SCORES])
    )


def estimate_scoring(
    verifier: Verifier, candidates: int, budget: int, settings: dict[str, Any]
) -> dict[str, int | None]:
    """Samples if none were stored, and their output tokens by this verifier's or its parent's history."""
    options = parse_field(settings, SelectionSettings, field="selection")
    samples = options.plan_samples(candidates, budget / max(1, candidates))
    for known in filter(None, [verifier.pk, verifier.parent_id]):
        # Keys are hashes, so the first in their order are a random sample.
        batches = VerificationBatch.objects.filter(verifier_id=known).order_by("key")[:200]
        if lengths := [count for own in batches.values_list("tokens", flat=True) for count in own]:
            return {"samples": samples, "tokens": samples * sum(lengths) // len(lengths)}
    return {"samples": samples, "tokens": None}


def _load_votes(verifier_id: int, ids: Sequence[int]) -> Votes:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT solution_id, verdicts FROM annotator_poolscore "
            "WHERE verifier_id = %s AND solution_id = ANY(%s::bigint[])",
            [verifier_id, "{" + ",".join(map(str, ids)) + "}"],
        )
        return dict(cursor.fetchall())


def _load_reusable_votes(verifier: Verifier, ids: Sequence[int]) -> Votes:
    """A reference can be added after a score, so votes that saw one are looked up by their prompt instead."""
    votes = {} if verifier.with_reference else _load_votes(verifier.pk, ids)
    # One that was too long may fit now. Outputs that merely did not parse are replayed from storage.
    return {pk: own for pk, own in votes.items() if any(vote is not None for vote in own)}


def load_solutions(ids: Iterable[int]) -> dict[int, types.Solution]:
    problem = ("problem__statement", "problem__reference_answer", "problem__reference_solution")
    rows = Solution.objects.filter(pk__in=ids).values_list("pk", "steps", *problem)
    return {pk: types.Solution(text, tuple(steps), *reference) for pk, steps, text, *reference in rows}


def _load_subjects(verifier: Verifier, ids: Sequence[int]) -> list[Subject]:
    solutions, votes = load_solutions(ids), _load_reusable_votes(verifier, ids)
    return [Subject(pk, solutions[pk], votes.get(pk, [])) for pk in ids]


def _save_scores(verifier: Verifier, subjects: list[Subject], samples: int) -> None:
    PoolScore.objects.bulk_create(
        [
            PoolScore(
                verifier_id=verifier.pk,
                solution_id=subject.key,
                verdicts=subject.verdicts,
                consistency=score(subject.key, subject.verdicts, samples).consistency,
            )
            # In one order, so that two rounds scoring the same solutions seldom wait for each other.
            for subject in sorted(subjects, key=lambda subject: subject.key)
        ],
        update_conflicts=True,
        unique_fields=["verifier", "solution"],
        update_fields=["verdicts", "consistency"],
    )


def _diagnose(verifier: Verifier, ids: list[int]) -> str:
    watch = ParseWatch()
    for solution in load_solutions(ids).values():
        watch.note(list_verifications(verifier, solution))
    return watch.diagnose() or "Every prompt was too long for the model's context."
