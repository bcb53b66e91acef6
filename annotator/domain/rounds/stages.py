"""The work behind each state of a round. Each function is a job that ends by moving its round on."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from annotator.domain.corpus.quotas import draw_solutions
from annotator.domain.corpus.summaries import summarize_candidates
from annotator.domain.errors import Conflict, Refused
from annotator.domain.jobs.runs import Run
from annotator.domain.labeling import cases
from annotator.domain.rounds import rounds
from annotator.domain.rounds.launching import find_candidates
from annotator.domain.rounds.round_settings import read_settings
from annotator.domain.training.training import train_verifier
from annotator.domain.verifiers.engines import keep_loaded
from annotator.domain.verifiers.evaluations import evaluate_verifier
from annotator.domain.verifiers.scoring import choose_cases
from annotator.domain.verifiers.verifiers import find_model, promote_verifier
from annotator.models.corpus import Split
from annotator.models.rounds import Round
from annotator.models.verifiers import Verifier
from learning.metrics import Judged, processbench_f1
from learning.promotion import decide_promotion
from learning.selection import count_candidates

State = Round.State
FIRST_THRESHOLD = 0.25


def choose(run: Run, number: int) -> None:
    round = _own_round(run, number)
    while True:
        picks, findings = _pick(run, round)
        pool = find_candidates(round.project, round.purpose, traces=False)
        with suppress(_Overtaken), _ending(run, round, findings):
            if pool.filter(pk__in=[pick.solution_id for pick in picks]).count() < len(picks):
                raise _Overtaken
            findings["queued"] = cases.open_cases(round, picks)
            if not findings["queued"]:
                raise Refused("No solution was left to queue. Import more and retry, or cancel the round.")
            rounds.enter(round, State.ANNOTATING, **findings)
            return
        run.log(
            "Some picks were queued or labelled meanwhile, so the choice is made again from stored votes."
        )


class _Overtaken(Exception):
    """Another round or an import got to a pick first."""


def _pick(run: Run, round: Round) -> tuple[list[cases.Pick], dict[str, Any]]:
    if round.verifier:
        return _score_pool(run, round, round.verifier, turn=_turn(round, before=round.number))
    # Negative, so that a random round never draws the candidates of an uncertainty round.
    drawn = _draw(run, round, round.budget, seed=-round.pk, quotas=round.settings.get("quotas"))
    return [cases.Pick(key) for key in drawn], {}


def train(run: Run, number: int) -> None:
    round = _own_round(run, number)
    parent = Verifier.objects.get(pk=run.job.checkpoint.get("parent", run.project.current_verifier_id))
    if parent.model.trainable:
        # A later attempt goes on from the same parent, even if an admin has promoted another since.
        run.save(parent=parent.pk)
    trained = train_verifier(run, parent, read_settings(round.settings).training, f"round-{number}")
    with _ending(run, round, {"verifier": trained.name}):
        round.trained = trained
        rounds.enter(round, State.EVALUATING)


def evaluate(run: Run, number: int) -> None:
    round = _own_round(run, number)
    new, old = round.trained, run.project.current_verifier
    assert new and old
    splits = [Split.VALIDATION] + [Split.BENCH] * read_settings(round.settings).evaluate_bench
    by_new, by_old = _judge(run.part(0, 0.5), new, splits), _judge(run.part(0.5, 1), old, splits)
    decision = decide_promotion(*_pair(by_new[Split.VALIDATION], by_old[Split.VALIDATION]))
    new_f1, old_f1 = map(processbench_f1, _pair(by_new.get(Split.BENCH, {}), by_old.get(Split.BENCH, {})))
    findings = msgspec.to_builtins(decision) | {
        "against": old.name,
        "new_bench_f1": new_f1,
        "old_bench_f1": old_f1,
    }
    with _ending(run, round, findings):
        if decision.promoted and round.project.current_verifier != old:
            findings.update(promoted=False, reason="Not promoted: an admin chose another verifier meanwhile.")
        elif decision.promoted:
            promote_verifier(new)
            round.project.refresh_from_db()
        rounds.enter(round, State.REFRESHING, **findings)


def _judge(run: Run, verifier: Verifier, splits: list[Split]) -> dict[Split, dict[int, Judged]]:
    judged = {}
    with keep_loaded(verifier.model):
        for done, split in enumerate(splits):
            rows = evaluate_verifier(run.part(done / len(splits), (done + 1) / len(splits)), verifier, split)
            stored = run.job.evaluations.filter(verifier=verifier, split=split).first()
            judged[split] = dict(zip(stored.solution_ids if stored else [], rows, strict=False))
    return judged


def _pair(new: dict[int, Judged], old: dict[int, Judged]) -> tuple[list[Judged], list[Judged]]:
    """Only the labels that both saw, since experts may go on working between the two measurements."""
    shared = [key for key in new if key in old and new[key].label == old[key].label]
    return [new[key] for key in shared], [old[key] for key in shared]


def refresh(run: Run, number: int) -> None:
    """Score the candidates that the next launch will draw, so that it finds their votes stored."""
    round = _own_round(run, number)
    verifier = run.project.current_verifier
    assert verifier
    _, findings = _score_pool(run, round, verifier, turn=_turn(round))
    with _ending(run, round, findings):
        rounds.enter(round, State.DONE, **findings | {"verifier": verifier.name})


def _own_round(run: Run, number: int) -> Round:
    round = rounds.find_round(run.project, number)
    if round.job_id != run.job.pk:
        raise Conflict(f"{round} is {round.state}, so its job cannot run again.")
    return round


def _turn(round: Round, before: int | None = None) -> int:
    """How many rounds have chosen by uncertainty. It seeds the candidates, so each round sees new ones."""
    earlier = round.project.rounds.filter(strategy=Round.Strategy.UNCERTAINTY).exclude(state=State.CANCELLED)
    return (earlier.filter(number__lt=before) if before else earlier).count()


def _score_pool(
    run: Run, round: Round, verifier: Verifier, turn: int
) -> tuple[list[cases.Pick], dict[str, Any]]:
    settings = read_settings(round.settings)
    size = max(settings.candidates or count_candidates(round.budget), round.budget)
    if settings.whole_pool:
        size = round.project.solutions.count()
    split = 0.5 if settings.summarizer else 0
    candidates = _draw(run.part(0, split), round, size, seed=turn)
    if not candidates:
        return [], {}
    selection = ({} if turn else {"threshold": FIRST_THRESHOLD}) | settings.selection
    return choose_cases(run.part(split, 1), verifier, candidates, round.budget, turn, selection)


def _draw(run: Run, round: Round, count: int, seed: int, quotas: Any = None) -> list[int]:
    """A seeded sample of the pool, its raw traces summarized."""
    settings = read_settings(round.settings)
    pool = find_candidates(round.project, round.purpose, traces=bool(settings.summarizer))
    drawn = draw_solutions(pool, count, seed, quotas)
    if settings.summarizer:
        return summarize_candidates(run, drawn, find_model(round.project, settings.summarizer))
    return drawn


@contextmanager
def _ending(run: Run, round: Round, result: dict[str, Any]) -> Iterator[None]:
    """The round moves on and its job ends in one transaction, so neither can happen twice."""
    with run.writing():
        rounds.lock_round(round)
        yield
        run.succeed(result)
