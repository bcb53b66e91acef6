"""The overview, the launch form and the round page, with a scripted model behind a real endpoint."""

import json
import random
import re
from datetime import timedelta
from html import unescape

import pytest
from django.utils import timezone

from annotator.domain.jobs import jobs
from annotator.domain.people import people
from annotator.domain.verifiers import verifiers
from annotator.models.jobs import Job, Queue
from annotator.models.labeling import Assignment
from tests.factories import add_solutions
from tests.labeling import API, seat, start_round, vote
from tests.programs import free_port
from tests.scripted import boxed, mock_server

PAGES = "/p/algebra/"
FORM = {"budget": 10, "purpose": "train", "strategy": "random"}


def number_of(text):
    return int(re.search(r"What is (\d+)", text)[1])


def wavering(prompt, seed):
    """Sure that a solution is correct, except that on every fourth it guesses at an error."""
    return boxed(random.Random(seed).randrange(4) if number_of(prompt) % 4 == 0 else -1)


def register(project, url, name="base", **more):
    return verifiers.register_verifier(
        verifiers.register_model(project, name, "scripted", [url]), name, **more
    )


def charts_on(page):
    return {
        chart["title"]: chart
        for chart in map(json.loads, map(unescape, re.findall(r'data-chart="(.*?)"', page.text)))
    }


@pytest.fixture
def server(project):
    with mock_server(wavering) as running:
        register(project, running.url)
        yield running


@pytest.fixture
def admin(cast, rest):
    jobs.report_worker("test", Queue.values)
    return rest(cast.admin)


@pytest.fixture
def survey(admin):
    def read():
        found = admin.get(API + "overview/").json()
        return found["next_action"]["code"], [blocker["code"] for blocker in found["blockers"]]

    return read


def test_an_empty_project_leads_through_its_first_steps(project, cast, admin, survey, run_jobs):
    for user in (cast.cy, cast.dee):
        people.remove_member(user.memberships.get())
    assert survey() == ("import", [])
    for split in ("train", "validation", "bench"):
        add_solutions(project, 5, split)
    assert survey() == ("invite", [])
    people.add_member(project, cast.cy, "expert")
    assert survey() == ("register", [])
    with mock_server(wavering) as server:
        register(project, server.url)
        assert survey() == ("validate", [])
        add_solutions(project, 20, "validation", label=1)
        assert survey() == ("validate", [])
        add_solutions(project, 20, "validation", label=-1)
        assert survey() == ("train", [])
        admin.post(API + "rounds/", {"budget": 1, "train": False})
        run_jobs()
        assert survey() == ("annotating", [])
        admin.post(API + "rounds/1/close/")
        assert survey() == ("bench", [])
        add_solutions(project, 1, "bench", label=1)
        assert survey() == ("release", [])
        admin.post(API + "releases/", {"name": "v1", "include_imported": True})
        run_jobs()
        assert survey() == ("launch", [])


def test_a_step_with_nothing_to_queue_is_not_the_next_action(project, server, survey):
    add_solutions(project, 3, "train")
    assert survey()[0] == "train"


def test_what_halts_a_round_becomes_the_next_action(project, cast, admin, survey, run_jobs):
    add_solutions(project, 3)
    admin.post(API + "rounds/", {"budget": 3, "strategy": "random"})
    jobs.forget_worker("test")
    assert survey() == ("no_worker", ["no_worker"])
    jobs.report_worker("gpu", [Queue.TRAINING])
    assert survey() == ("no_worker", ["no_worker"])
    jobs.report_worker("test", Queue.values)
    Job.objects.update(state="failed", error="It broke.")
    assert survey() == ("failed", ["failed"])
    admin.post(API + "rounds/1/resume/")
    run_jobs()
    admin.post(API + "rounds/1/pause/")
    assert survey() == ("paused", ["paused"])
    admin.post(API + "rounds/1/resume/")
    for user in (cast.cy, cast.dee):
        people.remove_member(user.memberships.get())
    assert survey() == ("few_experts", ["few_experts"])


def test_disputes_and_missing_validation_labels_are_shown_without_halting(project, cast, rest, survey):
    vote(project, seat(rest, cast.ann, cast.bob, cast.cy), -1, -1, 2)
    project.rounds.update(train=True)
    assert survey() == ("register", ["disputes", "no_validation"])


def test_a_job_that_failed_is_shown_until_another_of_its_kind_is_made(project, survey):
    project.jobs.create(kind="import", state="failed", error="Row 3 has no problem.")
    assert survey() == ("import", ["job_stopped"])
    project.jobs.create(kind="import", state="succeeded")
    assert survey() == ("import", [])


def test_a_promotion_that_the_rule_could_not_decide_is_put_to_the_admin(project, server, survey):
    add_solutions(project, 1)
    pupil = register(project, server.url, "pupil", parent=project.verifiers.get())
    report = {"evaluating": {"promoted": False, "reason": "Too few labels."}}
    project.rounds.create(number=1, budget=1, state="done", trained=pupil, report=report)
    assert survey()[0] == "promote"
    verifiers.promote_verifier(pupil)
    assert survey()[0] == "launch"


def test_an_endpoint_that_is_down_is_named_apart_from_the_overview(project, cast, pages, survey):
    url = f"http://127.0.0.1:{free_port()}/v1"
    register(project, url)
    assert survey()[1] == ["endpoint_down"]
    assert url not in pages(cast.admin).get(PAGES).text
    assert f"{url} could not be reached" in pages(cast.admin).get(PAGES + "overview/endpoints/").text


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


def test_the_queues_show_their_workers_and_only_this_project_s_jobs(project, cast, rest):
    jobs.report_worker("gpu-1", [Queue.TRAINING])
    for owner in (project, people.create_project("other")):
        jobs.enqueue("nothing", owner, kind="import")
    queues = rest(cast.admin).get(API + "queues/").json()["results"]
    found = [(own["queue"], len(own["workers"]), own["queued"]) for own in queues]
    assert found == [("default", 0, 1), ("models", 0, 0), ("training", 1, 0)]


def test_lists_are_filtered_by_their_address(project, cast, pages, admin):
    jobs.cancel_job(jobs.enqueue("nothing", project, kind="import"))
    jobs.enqueue("nothing", project, kind="release")
    browser = pages(cast.admin)
    for query in ("state=cancelled", "kind=release"):
        assert browser.get(f"{PAGES}jobs/?{query}").text.count('<tr id="job-') == 1
        assert len(admin.get(f"{API}jobs/?{query}").json()["results"]) == 1
    assert "Select a valid choice" in browser.get(PAGES + "jobs/?state=lost").text
    assert [own["username"] for own in admin.get(API + "members/?role=expert&q=E").json()["results"]] == [
        "dee"
    ]


def test_a_job_s_page_shows_the_end_of_its_log_and_links_to_the_whole(cast, pages, run):
    run.log("\n".join(f"line {n}." for n in range(301)))
    run.measure(step=1, loss=2)
    page = pages(cast.admin).get(run.job.get_absolute_url()).text
    assert ("line 0." in page, "line 1." in page, "line 300." in page) == (False, True, True)
    whole = pages(cast.admin).get(run.job.get_absolute_url() + "log.txt").getvalue()
    assert len(whole.splitlines()) == 301


def test_a_live_refresh_leaves_the_messages_for_the_next_page(cast, pages):
    browser = pages(cast.admin)
    browser.post(PAGES + "people/ann/remove/")
    browser.get(PAGES, headers={"X-Live": "true"})
    assert "ann was removed" in browser.get(PAGES + "people/").text
