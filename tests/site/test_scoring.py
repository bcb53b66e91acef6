import os
import random
import threading
from contextlib import ExitStack

import pytest
from django.utils import timezone

from annotator.domain.jobs import jobs
from annotator.domain.rounds import launching
from annotator.domain.verifiers import engines, scoring, verifications, verifiers
from annotator.models.corpus import Problem
from annotator.models.jobs import Job
from annotator.models.verifications import VerificationBatch
from learning import selection
from learning.engines import open_engine
from learning.types import Completion, MisstepError
from tests.factories import add_solutions, number_of
from tests.programs import started, wait_for
from tests.scripted import boxed, mock_server


def unsure_of_every_tenth(prompt, seed):
    return boxed(random.Random(seed).randrange(4) if number_of(prompt) % 10 == 0 else -1)


@pytest.fixture
def server():
    with mock_server(unsure_of_every_tenth) as running:
        yield running


@pytest.fixture
def verifier(project, server):
    model = verifiers.register_model(project, "served", server.name, [server.url])
    return verifiers.register_verifier(model, "v1", sampling={"max_tokens": 10})


def choose(run, verifier_id, budget=5, **settings):
    """A job's handler, as a round's scoring is."""
    verifier = run.project.verifiers.get(pk=verifier_id)
    ids = list(run.project.solutions.values_list("pk", flat=True))
    picks, report = scoring.choose_cases(run, verifier, ids, budget, 0, settings)
    return {"picks": picks, **report}


def enqueue(verifier, **options):
    return jobs.enqueue(choose, verifier.project, kind="scoring", verifier_id=verifier.pk, **options)


def test_a_second_choice_reuses_the_scores_and_is_the_same(run, verifier, server):
    solutions = {one.pk: one for one in add_solutions(run.project, 100)}
    first = choose(run, verifier.pk)
    uncertain = [solutions[pick.solution_id] for pick in first["picks"] if pick.reason == "uncertain"]
    assert [one.external_id[-1] for one in uncertain] == ["0"] * 4
    assert server.samples == first["samples"] < 1600 / 3
    assert Job.objects.get().tokens == 4 * server.samples
    assert len(verifications.list_verifications(verifier, uncertain[0].spec())) == 16
    assert scoring.count_by_consistency(verifier).total() == 100

    server.requests.clear()
    assert choose(run, verifier.pk) == first
    verifier.pool_scores.all().delete()
    assert choose(run, verifier.pk) == first
    assert not server.requests


def test_a_doubted_step_that_a_label_covers_waits_behind_a_new_one(run, verifier, server):
    server.script = lambda prompt, seed: boxed(0 if seed % (2 if "an old" in prompt else 4) else -1)
    old, new = (["This rests on an old claim."], ["This rests on a new claim."])
    ids = [add_solutions(run.project, 1, steps=steps)[0].pk for steps in (old, new)]

    def pick():
        settings = {"exhaustive": True, "threshold": 0.25}
        return scoring.choose_cases(run, verifier, ids, 1, 0, settings)[0][0].solution_id

    assert pick() == ids[0]
    add_solutions(run.project, 1, steps=old, label=-1)
    assert pick() == ids[1]


def test_the_model_is_loaded_once_and_not_at_all_when_everything_is_stored(run, verifier, monkeypatch):
    opened = []
    monkeypatch.setattr(engines, "open_engine", lambda model: opened.append(model) or open_engine(model))
    add_solutions(run.project, 100)
    choose(run, verifier.pk)
    choose(run, verifier.pk)
    assert len(opened) == 1


def test_the_estimate_follows_the_verifiers_history(run, verifier):
    assert scoring.estimate_scoring(verifier, 10, 5, {"exhaustive": True}) == {"samples": 160, "tokens": None}
    add_solutions(run.project, 3)
    choose(run, verifier.pk)
    assert scoring.estimate_scoring(verifier, 10, 5, {"exhaustive": True}) == {"samples": 160, "tokens": 640}
    assert verifications.prune_verifications(timezone.now()) > 0
    assert verifier.pool_scores.count() == 3


def test_scores_are_not_reused_once_a_reference_is_added(run, verifier, server):
    informed = verifiers.register_verifier(verifier.model, "informed", with_reference=True)
    add_solutions(run.project, 5)
    choose(run, informed.pk, exhaustive=True)
    Problem.objects.filter(pk=Problem.objects.first().pk).update(reference_answer="7")
    choose(run, informed.pk, exhaustive=True)
    assert server.samples == 6 * 16


def test_one_solution_that_is_too_long_leaves_99_scored(run, verifier, server):
    longest = add_solutions(run.project, 100)[7].problem.statement
    server.script = lambda prompt, seed: Completion("", "too_long", 0) if longest in prompt else boxed(-1)
    report = choose(run, verifier.pk)
    assert (report["scored"], report["unscored"]) == (99, 1)

    server.script = lambda prompt, seed: boxed(-1)
    assert choose(run, verifier.pk)["scored"] == 100


def test_prompts_that_were_all_too_long_are_tried_again_on_a_retry(run, verifier, server):
    add_solutions(run.project, 3)
    server.script = lambda prompt, seed: Completion("", "too_long", 0)
    with pytest.raises(MisstepError, match="too long"):
        choose(run, verifier.pk)
    server.script = unsure_of_every_tenth
    assert choose(run, verifier.pk)["scored"] == 3


@pytest.mark.parametrize("size", [2, 80])
def test_a_verifier_that_never_parses_gets_a_message_and_no_queue(run, verifier, server, size):
    add_solutions(run.project, size)
    server.script = lambda prompt, seed: "All good, I think."
    with pytest.raises(MisstepError, match=r"without a valid \\boxed.*All good, I think"):
        choose(run, verifier.pk)


def test_a_job_pauses_under_its_cap_and_resumes_without_paying_twice(project, verifier, server, run_jobs):
    add_solutions(project, 100)
    job = enqueue(verifier, token_cap=40 * 16 * 4, exhaustive=True)
    (job,) = run_jobs()
    assert (job.state, "token cap" in job.error) == ("paused", True)
    assert job.token_cap - 160 < job.tokens == 4 * server.samples <= job.token_cap
    jobs.resume_job(job, token_cap=10**6)
    (job,) = run_jobs()
    assert (job.state, job.tokens, server.samples) == ("succeeded", 6400, 1600)


def test_a_pilot_pauses_once_with_an_estimate_of_the_whole(project, verifier, server, run_jobs):
    add_solutions(project, 100)
    enqueue(verifier, pilot=True, exhaustive=True)
    (job,) = run_jobs()
    assert (job.state, len(server.requests)) == ("paused", 24)
    assert "1,600 samples, or about 6,400 ± 0 output tokens" in job.error
    jobs.resume_job(job)
    (job,) = run_jobs()
    assert (job.state, job.tokens) == ("succeeded", 6400)


def test_a_helper_that_never_starts_holds_nothing_up(project, verifier, run_jobs, monkeypatch):
    monkeypatch.setattr(selection, "BLOCK", 10)
    add_solutions(project, 40)
    for name in "abc":
        jobs.report_worker(name, ["default"])
    enqueue(verifier, token_cap=3000, exhaustive=True)
    (job,) = run_jobs()
    assert (job.state, job.tokens, job.chunks.count()) == ("succeeded", 2560, 0)
    assert list(job.children.values_list("state", "token_cap")) == [("cancelled", 1000)] * 2


def test_a_worker_that_dies_after_40_of_100_leaves_60_to_score(
    project, verifier, server, run_jobs, monkeypatch
):
    save = verifications.VerificationStore.save

    def die_after_40(store, batches):
        save(store, batches[: 40 - VerificationBatch.objects.count()])
        if VerificationBatch.objects.count() == 40:
            raise SystemExit

    add_solutions(project, 100)
    job = enqueue(verifier, exhaustive=True)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(verifications.VerificationStore, "save", die_after_40)
        run_jobs()
    job.refresh_from_db()
    jobs.abandon(job, "killed")
    with mock_server(unsure_of_every_tenth) as restarted:
        project.language_models.update(endpoints=[restarted.url])
        assert run_jobs()[0].result["scored"] == 100
        assert len(restarted.requests) == 60


def test_two_real_workers_share_the_chunks_and_pay_for_nothing_twice(
    transactional_db, project, verifier, server
):
    add_solutions(project, 1000)
    helpers = Job.objects.filter(kind="helper")
    released = threading.Event()
    server.intercept = lambda path, body: released.wait() and None
    with ExitStack() as stack:
        stack.callback(released.set)
        for _ in range(2):
            stack.enter_context(started("worker", env=os.environ | {"MISSTEP_CONCURRENCY": "16"}))
        wait_for(lambda: jobs.live_workers().count() == 2)
        settings = {"token_cap": 10**5, "selection": {"samples": 2}}
        round = launching.launch_round(project, 5, train=False, settings=settings)
        job = round.job
        wait_for(lambda: job.chunks.filter(taken_by__in=helpers).exists(), 60)
        released.set()
        wait_for(lambda: job.refresh_from_db() or not job.live)
    assert (job.state, round.cases.count(), verifier.pool_scores.count()) == ("succeeded", 5, 1000)
    assert server.samples == 2000
    assert 0 < helpers.get().tokens < job.tokens == 8000
