"""The launch form with its estimate, and the round's page, with a scripted model behind a real endpoint."""

from datetime import timedelta

import pytest
from django.utils import timezone

from annotator.domain.jobs import jobs
from annotator.models.jobs import Queue
from annotator.models.labeling import Assignment
from tests.factories import add_solutions, number_of
from tests.labeling import API, seat, start_round
from tests.scripted import boxed, mock_server
from tests.site.console import PAGES, charts_on, register, wavering

FORM = {"budget": 10, "purpose": "train", "strategy": "random"}


@pytest.fixture
def server(project):
    with mock_server(wavering) as running:
        register(project, running.url)
        yield running


@pytest.fixture(autouse=True)
def worker(db):
    jobs.report_worker("test", Queue.values)


def test_the_estimate_comes_from_the_project_s_history_and_is_near_the_real_cost(
    project, cast, rest, pages, admin, server, run_jobs
):
    add_solutions(project, 200)
    plan = {"budget": 10, "train": False}
    first = admin.post(API + "rounds/estimate/", plan).json()
    assert (first["answers"], first["expert_seconds"]) == (30, None)
    assert (first["scoring"]["candidates"], first["scoring"]["tokens"], first["scoring"]["cut"]) == (
        200,
        None,
        None,
    )
    assert not project.rounds.exists()

    admin.post(API + "rounds/", plan)
    run_jobs()
    assert server.samples == pytest.approx(first["scoring"]["samples"], rel=0.1)
    for expert in seat(rest, cast.ann, cast.bob):
        expert.label(-1)
    for assignment, seconds in zip(Assignment.objects.all(), (60, 180), strict=True):
        Assignment.objects.filter(pk=assignment.pk).update(seconds=seconds)

    second = admin.post(API + "rounds/estimate/", plan).json()
    scoring = second["scoring"]
    assert second["expert_seconds"] == 30 * 120
    assert scoring["tokens"] == scoring["samples"] * len(boxed(1).split())
    assert sum(own["solutions"] for own in scoring["histogram"]) == scoring["candidates"] == 190
    assert (scoring["uncertain"], scoring["confident"]) == (8, 2)
    assert scoring["cut"] <= 0.5

    page = pages(cast.admin).get(PAGES + "rounds/launch/estimate/", FORM | {"strategy": "uncertainty"})
    under, _ = charts_on(page)["How sure base is"]["series"]
    assert sum(point["y"] for point in under["points"]) >= 8
    assert "1.0 h" in page.text


def test_the_estimate_warns_of_a_short_pool_and_refuses_what_a_launch_would(project, admin):
    add_solutions(project, 4)
    estimate = admin.post(API + "rounds/estimate/", {"budget": 10, "strategy": "random"}).json()
    assert (estimate["cases"], estimate["warnings"]) == (
        4,
        ["The train split has only 4 solutions left to queue."],
    )
    assert list(admin.post(API + "rounds/estimate/", {"budget": 10, "purpose": "bench"}).json()) == [
        "purpose"
    ]


def test_the_advice_counts_the_labels_that_there_are(project, admin):
    add_solutions(project, 30, "validation", label=-1)
    shares = admin.get(API + "rounds/advice/", {"labels": 970}).json()["shares"]
    assert [(own["labels"], own["suggested"]) for own in shares] == [(0, 700), (30, 70), (0, 200)]
    assert shares[0]["margin"] is None
    assert shares[1]["margin"] > shares[2]["margin"] > 0


def test_the_form_ignores_what_does_not_apply_to_a_benchmark_round(project, cast, pages, server):
    add_solutions(project, 4, "bench")
    more = {
        "purpose": "bench",
        "strategy": "uncertainty",
        "train": "on",
        "quotas": ["subset"],
        "chain_budget": 30,
    }
    assert pages(cast.admin).post(PAGES + "rounds/launch/", FORM | more).status_code == 302
    round = project.rounds.get()
    assert (round.strategy, round.train) == ("random", False)
    assert round.settings == {"quotas": {"subset": "equal"}, "chain_budget": 30}


def test_the_form_offers_no_training_for_a_verifier_that_is_only_an_endpoint(project, cast, pages, server):
    add_solutions(project, 4)
    browser = pages(cast.admin)
    assert "base is only an endpoint" in browser.get(PAGES + "rounds/launch/").text
    assert browser.post(PAGES + "rounds/launch/", FORM | {"train": "on"}).status_code == 302
    assert not project.rounds.get().train


def test_such_a_verifier_s_round_says_that_it_will_not_train_and_is_refused_if_asked_to(
    project, admin, server
):
    add_solutions(project, 4)
    assert list(admin.post(API + "rounds/", {"budget": 2, "train": True}).json()) == ["train"]
    round = admin.post(API + "rounds/", {"budget": 2}).json()
    assert (round["train"], round["warnings"]) == (
        False,
        ["This round will not train, since base is only an endpoint."],
    )


def test_the_form_can_clear_a_setting_that_the_project_gives(project, cast, pages, admin):
    add_solutions(project, 4)
    admin.patch(API, {"round_settings": {"token_cap": 500}})
    assert 'value="500"' in pages(cast.admin).get(PAGES + "rounds/launch/").text
    pages(cast.admin).post(PAGES + "rounds/launch/", FORM)
    assert project.rounds.get().job.token_cap is None


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"settings": "[1]"}, "Give a JSON object"),
        ({"settings": '{"selection": {"sample": 3}}'}, "unknown field"),
        ({"purpose": "bench"}, "no solution left"),
    ],
)
def test_a_refused_launch_keeps_what_was_typed(project, cast, pages, typed, message):
    add_solutions(project, 4)
    page = pages(cast.admin).post(PAGES + "rounds/launch/", FORM | {"budget": 77} | typed)
    assert message in page.text
    assert 'value="77"' in page.text
    assert not project.rounds.exists()


def test_a_round_tells_how_often_the_verifier_was_wrong_on_each_kind_of_case(
    project, cast, rest, pages, admin, server, run_jobs
):
    add_solutions(project, 200)
    admin.post(API + "rounds/", {"budget": 10, "train": False})
    run_jobs()
    assert "Step " not in pages(cast.admin).get(PAGES + "rounds/1/").text
    for expert in seat(rest, cast.ann, cast.bob, cast.cy):
        for _ in range(10):
            expert.label(-1)
    guessed = sum(
        number_of(case.solution.problem.statement) % 4 == 0
        for case in project.cases.filter(reason="confident")
    )
    found = admin.get(API + "rounds/1/progress/").json()
    misses = [(own["reason"], own["wrong"], own["labelled"]) for own in found["misses"]]
    assert misses == [("uncertain", 8, 8), ("confident", guessed, 2)]
    assert found["figures"]["agreement"]["exact"]["value"] == 1
    assert pages(cast.admin).get(PAGES + "rounds/1/?reason=confident").text.count('<tr id="case-') == 2
    assert len(admin.get(API + "rounds/1/cases/?reason=uncertain").json()["results"]) == 8


def test_time_left_follows_the_pace_so_far(project, cast, rest, admin):
    start_round(project, 10)
    (ann,) = seat(rest, cast.ann)
    for _ in range(6):
        ann.label(-1)
    Assignment.objects.update(held_at=timezone.now() - timedelta(hours=10), seconds=100)
    progress = admin.get(API + "rounds/1/progress/").json()["progress"]
    assert (progress["answers_left"], progress["expert_seconds_left"]) == (24, 2400)
    assert progress["seconds_left"] == pytest.approx(40 * 3600, rel=0.05)
