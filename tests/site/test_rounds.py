"""A round's states, with a scripted model behind a real endpoint. Real training is in the browser test."""

import random
from collections import Counter

import pytest

from annotator.domain.errors import Refused
from annotator.domain.rounds import launching, rounds, stages
from annotator.domain.verifiers import verifiers
from annotator.domain.verifiers.scoring import choose_cases
from annotator.models.labeling import Case
from tests.factories import add_solutions, number_of
from tests.labeling import API, seat
from tests.scripted import boxed, mock_server

pytestmark = pytest.mark.usefixtures("db")


def wavering(prompt, seed):
    """Sure that a solution is correct, except that it guesses on every tenth."""
    return boxed(random.Random(seed).randrange(-1, 4) if number_of(prompt) % 10 == 0 else -1)


def register(project, server, name="base", **lineage):
    model = verifiers.register_model(project, name, server.name, [server.url])
    return verifiers.register_verifier(model, name, **lineage)


@pytest.fixture
def server(project):
    with mock_server(wavering) as running:
        register(project, running)
        yield running


@pytest.fixture
def label_all(cast, rest):
    def label(count):
        for expert in seat(rest, cast.ann, cast.bob, cast.cy):
            for _ in range(count):
                expert.label(-1)

    return label


@pytest.fixture
def pupil(project, monkeypatch):
    """Stands in for training: each trained verifier is whatever `pupil.script` says."""
    with mock_server(wavering) as running:
        monkeypatch.setattr(launching, "check_training", lambda *_: None)
        monkeypatch.setattr(
            stages,
            "train_verifier",
            lambda run, parent, _, name: register(project, running, name, parent=parent),
        )
        yield running


def launch(admin, **body):
    reply = admin.post(API + "rounds/", body)
    assert reply.status_code == 201, reply.json()
    return reply.json()


def show(admin, number=1):
    return admin.get(f"{API}rounds/{number}/").json()


def add_validation(project, each):
    add_solutions(project, each, "validation", label=-1)
    return {number_of(row.problem.statement) for row in add_solutions(project, each, "validation", label=1)}


def test_a_random_round_needs_no_verifier_and_ends_with_its_last_label(project, admin, run_jobs, label_all):
    add_solutions(project, 5)
    assert launch(admin, budget=2, strategy="random")["state"] == "scoring"
    run_jobs()
    assert show(admin)["state"] == "annotating"
    label_all(2)
    assert (show(admin)["state"], show(admin)["counts"]["agreed"]) == ("done", 2)


def test_four_fifths_are_the_least_consistent_and_the_rest_are_confident(project, admin, server, run_jobs):
    add_solutions(project, 200)
    add_solutions(project, 20, "bench")
    launch(admin, budget=10, train=False)
    run_jobs()
    listed = admin.get(API + "rounds/1/cases/").json()["results"]
    assert Counter(case["reason"] for case in listed) == {"uncertain": 8, "confident": 2}
    assert all(int(case["external_id"][2:]) % 10 == 0 for case in listed if case["reason"] == "uncertain")
    assert all(case["consistency"] >= 0.5 for case in listed if case["reason"] == "confident")
    assert {case.solution.problem.split for case in Case.objects.all()} == {"train"}


def test_a_verifier_that_never_parses_gets_a_message_and_no_queue(project, admin, server, run_jobs):
    server.script = lambda prompt, seed: boxed(None)
    add_solutions(project, 30)
    launch(admin, budget=5, train=False)
    run_jobs()
    round = show(admin)
    assert (round["state"], round["job"]["state"], round["counts"]["total"]) == ("scoring", "failed", 0)
    assert "verdict" in round["job"]["error"]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"budget": 0, "strategy": "random"}, "budget"),
        ({"budget": 1}, "strategy"),
        ({"budget": 1, "strategy": "random", "train": True}, "train"),
        ({"budget": 1, "purpose": "bench", "strategy": "uncertainty"}, "strategy"),
        ({"budget": 1, "purpose": "bench", "train": True}, "train"),
        ({"budget": 1, "purpose": "validation"}, "purpose"),
        ({"budget": 1, "strategy": "random", "settings": {"samples": 3}}, "settings"),
    ],
)
def test_a_plan_that_cannot_work_is_refused_at_launch(project, admin, body, field):
    add_solutions(project, 1)
    add_solutions(project, 1, "bench")
    reply = admin.post(API + "rounds/", body)
    assert (reply.status_code, list(reply.json())) == (400, [field])
    assert not project.rounds.exists()


def test_a_bench_round_is_random_and_asks_no_verifier(project, admin, server, run_jobs):
    add_solutions(project, 5)
    add_solutions(project, 5, "bench")
    launched = launch(admin, budget=3, purpose="bench")
    run_jobs()
    assert (launched["strategy"], launched["train"], server.samples) == ("random", False, 0)
    assert [case.solution.problem.split for case in Case.objects.all()] == ["bench"] * 3


def test_a_launch_says_when_experts_or_workers_are_missing(project, admin):
    add_solutions(project, 1)
    for name in ("cy", "dee"):
        admin.delete(f"{API}members/{name}/")
    too_few, no_worker = launch(admin, budget=1, strategy="random")["warnings"]
    assert "cannot finish" in too_few and "No worker" in no_worker


@pytest.mark.parametrize(
    ("labels", "learns", "current", "said"),
    [(20, True, "round-1", "Promoted"), (20, False, "base", "worse"), (19, True, "base", "admin")],
)
def test_only_enough_validation_labels_and_no_worse_a_score_promote(
    project, admin, server, pupil, run_jobs, label_all, labels, learns, current, said
):
    faulty = sorted(add_validation(project, labels))
    server.script = lambda prompt, seed: boxed(1 if number_of(prompt) in faulty[:10] else -1)
    pupil.script = lambda prompt, seed: boxed(1 if number_of(prompt) in faulty[: 20 if learns else 5] else -1)
    add_solutions(project, 10)
    launch(admin, budget=1)
    run_jobs()
    label_all(1)
    run_jobs()
    round = show(admin)
    assert (round["state"], round["report"]["refreshing"]["verifier"]) == ("done", current)
    assert said in round["report"]["evaluating"]["reason"]
    assert admin.get(API).json()["current_verifier"] == current


def test_bench_labels_never_decide_a_promotion(project, admin, server, pupil, run_jobs, label_all):
    add_solutions(project, 30, "bench", label=-1)
    faulty = {number_of(row.problem.statement) for row in add_solutions(project, 30, "bench", label=1)}
    pupil.script = lambda prompt, seed: boxed(1 if number_of(prompt) in faulty else -1)
    add_solutions(project, 10)
    launch(admin, budget=1)
    run_jobs()
    label_all(1)
    run_jobs()
    findings = show(admin)["report"]["evaluating"]
    assert (findings["new_bench_f1"], findings["promoted"]) == (100, False)


def test_the_next_round_draws_no_sample_that_the_refresh_has(
    project, admin, server, pupil, run_jobs, label_all
):
    add_solutions(project, 300)
    settings = {"candidates": 100}
    launch(admin, budget=5, settings=settings)
    run_jobs()
    label_all(5)
    before = server.samples
    run_jobs()
    refreshed = server.samples
    launch(admin, budget=5, settings=settings)
    run_jobs()
    assert before < refreshed == server.samples
    assert show(admin, 2)["counts"]["open"] == 5


def test_one_round_trains_at_a_time_and_the_next_starts_from_its_result(
    project, admin, server, pupil, run_jobs, label_all
):
    add_validation(project, 20)
    server.script = pupil.script = lambda prompt, seed: boxed(-1)
    add_solutions(project, 10)
    for _ in range(2):
        launch(admin, budget=1, strategy="random")
        run_jobs()
    label_all(2)
    assert [show(admin, number)["state"] for number in (1, 2)] == ["training"] * 2
    assert project.jobs.filter(kind="training").count() == 1
    run_jobs()
    first, second = project.verifiers.exclude(name="base").order_by("pk")
    assert second.parent == first


def test_closing_early_goes_on_with_the_labels_that_there_are(
    project, admin, server, pupil, run_jobs, label_all
):
    add_solutions(project, 10)
    launch(admin, budget=3, strategy="random")
    assert admin.post(API + "rounds/1/close/").status_code == 409
    run_jobs()
    label_all(1)
    closed = admin.post(API + "rounds/1/close/").json()
    assert (closed["state"], closed["counts"]["agreed"], closed["counts"]["closed"]) == ("training", 1, 2)
    assert closed["job"]["kind"] == "training"
    assert admin.post(API + "rounds/1/cancel/").json()["state"] == "cancelled"
    assert run_jobs() == []
    assert project.labels.count() == 1


def test_retrying_the_job_of_a_cancelled_round_does_not_revive_it(project, admin, run_jobs):
    add_solutions(project, 1)
    job = launch(admin, budget=1, strategy="random")["job"]
    admin.post(API + "rounds/1/cancel/")
    admin.post(f"/api/v1/jobs/{job['id']}/resume/")
    assert [job.state for job in run_jobs()] == ["failed"]
    assert (show(admin)["state"], show(admin)["counts"]["total"]) == ("cancelled", 0)


def test_cancelling_a_round_s_training_job_lets_the_next_round_train(
    project, admin, server, pupil, run_jobs, label_all
):
    add_solutions(project, 10)
    for _ in range(2):
        launch(admin, budget=1, strategy="random")
        run_jobs()
    label_all(2)
    assert admin.post(f"/api/v1/jobs/{show(admin)['job']['id']}/cancel/").json()["state"] == "cancelled"
    run_jobs()
    assert [show(admin, number)["state"] for number in (1, 2)] == ["cancelled", "done"]
    assert {verifier.name for verifier in project.verifiers.all()} == {"base", "round-2"}


def test_a_failed_training_is_retried_with_other_settings(
    project, admin, cast, pages, server, pupil, run_jobs, label_all, monkeypatch
):
    def train_if_short(run, parent, settings, name):
        if "max_length" not in settings:
            raise Refused("Training ran out of memory.")
        return register(project, pupil, name)

    monkeypatch.setattr(stages, "train_verifier", train_if_short)
    add_solutions(project, 10)
    launch(admin, budget=1, strategy="random")
    run_jobs()
    label_all(1)
    run_jobs()
    browser = pages(cast.admin)
    assert "Retry with these" in browser.get("/p/algebra/rounds/1/").text
    assert browser.post("/p/algebra/rounds/1/resume/", {"training": "{"}).status_code == 400
    browser.post("/p/algebra/rounds/1/resume/", {"training": '{"max_length": 512}'})
    run_jobs()
    assert show(admin)["state"] == "done"


def test_picks_that_were_labelled_while_scoring_ran_are_replaced(
    project, admin, server, run_jobs, monkeypatch
):
    def choose_then_lose_one(*arguments):
        picks, findings = choose_cases(*arguments)
        if not project.labels.exists():
            project.labels.create(solution_id=picks[0].solution_id, first_error=-1, source="imported")
        return picks, findings

    monkeypatch.setattr(stages, "choose_cases", choose_then_lose_one)
    add_solutions(project, 50)
    launch(admin, budget=5, train=False)
    run_jobs()
    assert Case.objects.filter(solution__labels=None).count() == Case.objects.count() == 5


def test_a_twin_of_a_trained_problem_has_no_say_in_a_promotion(
    project, admin, server, pupil, run_jobs, label_all
):
    add_validation(project, 20)
    twin = project.problems.filter(split="validation").first()
    project.problems.filter(pk=twin.pk).update(contaminated=True)
    add_solutions(project, 10)
    launch(admin, budget=1)
    run_jobs()
    label_all(1)
    run_jobs()
    assert "20 faulty and 19 correct" in show(admin)["report"]["evaluating"]["reason"]


def test_a_paused_round_hands_out_nothing_until_it_resumes(project, admin, cast, rest, run_jobs):
    add_solutions(project, 1)
    launch(admin, budget=1, strategy="random")
    run_jobs()
    (ann,) = seat(rest, cast.ann)
    admin.post(API + "rounds/1/pause/")
    assert ann.ask().status_code == 204
    admin.post(API + "rounds/1/resume/")
    assert ann.ask().status_code == 200


def test_rounds_chain_until_their_budget_is_spent(project, admin, run_jobs, label_all):
    add_solutions(project, 10)
    launch(admin, budget=2, strategy="random", settings={"chain_budget": 5})
    for budget in (2, 2, 1):
        run_jobs()
        label_all(budget)
    assert list(project.rounds.order_by("number").values_list("budget", "state")) == [
        (2, "done"),
        (2, "done"),
        (1, "done"),
    ]


def test_the_sweeper_ends_a_round_that_a_dying_request_left_behind(project, admin, run_jobs):
    add_solutions(project, 1)
    launch(admin, budget=1, strategy="random")
    run_jobs()
    rounds.sweep()
    assert show(admin)["state"] == "annotating"
    Case.objects.update(state="disputed", wanted=0)
    rounds.sweep()
    assert show(admin)["state"] == "done"
