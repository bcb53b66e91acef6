"""Scoring the pool with a verifier, and choosing a round's cases from the scores."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from django.db import connection
from django.db.models import Count

from annotator.domain import chunks
from annotator.domain.cases import Pick
from annotator.domain.engines import open_verifier
from annotator.domain.errors import parse_field
from annotator.domain.runs import Run
from annotator.domain.verifications import list_verifications
from annotator.models.corpus import Solution
from annotator.models.verifications import Chunk, PoolScore, VerificationBatch
from annotator.models.verifiers import Verifier
from learning import selection, types
from learning.sampling import ParseWatch, Subject, Trial, fixed_rule, run_trials
from learning.selection import Score, SelectionSettings, score

Votes = dict[int, list[int | None]]


def choose_cases(
    run: Run, verifier: Verifier, candidate_ids: list[int], budget: int, seed: int, settings: dict[str, Any]
) -> tuple[list[Pick], dict[str, Any]]:
    """Score what is not yet scored, and choose. A repeat samples nothing and gives the same choice."""
    options = parse_field(settings, SelectionSettings, field="selection")
    share = budget / max(1, len(candidate_ids))
    scores: list[Score] = []
    unfinished = []
    for block in selection.split_blocks(candidate_ids, seed):
        votes = _load_reusable_votes(verifier, block)
        everyone = [votes.get(pk, []) for pk in block]
        wanted = options.rule(share, _load_previous(verifier, block))(everyone)
        if any(count > len(own) for count, own in zip(wanted, everyone, strict=True)):
            unfinished.append(block)
        else:
            scores += [score(pk, votes.get(pk, []), options.samples) for pk in block]
    if unfinished:
        params = {"verifier_id": verifier.pk, "settings": settings, "share": share, "total": len(unfinished)}
        chunks.share_out(run.part(0, 0.95), unfinished, verifier.model.queue, score_chunks, **params)
    for block in unfinished:
        scores += [score(pk, own, options.samples) for pk, own in _load_votes(verifier.pk, block).items()]

    with open_verifier(run, verifier) as engine:

        def finish(ids: list[int]) -> Iterator[Score]:
            run.progress(0.95, "Checking the chosen cases in full")
            for start in range(0, len(ids), selection.BLOCK):
                subjects = _load_subjects(verifier, ids[start : start + selection.BLOCK])
                list(run_trials(engine, verifier.spec(), [Trial(subjects, fixed_rule(options.samples))]))
                with run.writing():
                    _save_scores(verifier, subjects, options.samples)
                yield from (score(subject.key, subject.verdicts, options.samples) for subject in subjects)

        chosen = selection.choose_cases(scores, budget, finish, options, seed)
    if not chosen.picks:
        selection.check_selection(chosen, _diagnose(verifier, candidate_ids[:20]))
    for note in chosen.notes:
        run.log(note)
    report = msgspec.to_builtins(msgspec.structs.replace(chosen, picks=[]))
    del report["picks"]
    report |= {"candidates": len(candidate_ids), "exhaustive_samples": options.samples * len(candidate_ids)}
    return [Pick(pick.key, pick.reason, pick.consistency) for pick in chosen.picks], report


def score_chunks(run: Run, verifier_id: int, settings: dict[str, Any], share: float, total: int) -> None:
    """The scoring job's own share of the work, and the whole of a helper's."""
    verifier = Verifier.objects.select_related("model").get(pk=verifier_id)
    options = parse_field(settings, SelectionSettings, field="selection")
    per_chunk = options.plan_samples(selection.BLOCK, share)
    open_chunks: dict[Trial, Chunk] = {}
    left = chunks.count_chunks_left(run)

    def trials() -> Iterator[Trial]:
        for chunk in chunks.take_chunks(run):
            rule = options.rule(share, _load_previous(verifier, chunk.solution_ids))
            trial = Trial(_load_subjects(verifier, chunk.solution_ids), rule)
            open_chunks[trial] = chunk
            yield trial

    def report(draws: object) -> None:
        drawn = sum(len(subject.verdicts) for trial in open_chunks for subject in trial.subjects)
        planned = sum(options.plan_samples(len(trial.subjects), share) for trial in open_chunks)
        run.progress((total - left + len(open_chunks) * min(drawn / planned, 1)) / total, "Scoring the pool")

    owner = run.job.parent_id if run.job.kind == chunks.HELPER else run.job.pk
    sizes = Chunk.objects.filter(job_id=owner).values_list("solution_ids__len", flat=True)
    with open_verifier(run, verifier, per_chunk * sum(sizes) // selection.BLOCK) as engine:
        for trial in run_trials(engine, verifier.spec(), trials(), ParseWatch(report)):
            with run.writing():
                _save_scores(verifier, trial.subjects, options.samples)
                open_chunks.pop(trial).delete()
            left = chunks.count_chunks_left(run)


def count_by_consistency(verifier: Verifier) -> dict[float | None, int]:
    """How many solutions have each consistency. None counts the unscored."""
    return dict(
        verifier.pool_scores.values_list("consistency").annotate(n=Count("*")).order_by("consistency")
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
    """A reference can be added after a score, and a refused prompt may fit later. Those go by their prompt."""
    if verifier.with_reference:
        return {}
    return {pk: own for pk, own in _load_votes(verifier.pk, ids).items() if own.count(None) < len(own)}


def _load_previous(verifier: Verifier, ids: Sequence[int]) -> list[list[int | None]]:
    votes = _load_votes(verifier.parent_id, ids) if verifier.parent_id else {}
    return [votes.get(pk, []) for pk in ids]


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
