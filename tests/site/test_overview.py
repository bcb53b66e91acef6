"""The overview: the next action, and what is in its way."""

import pytest

from annotator.domain.jobs import jobs
from annotator.domain.people import people
from annotator.domain.verifiers import verifiers
from annotator.models.jobs import Job, Queue
from tests.factories import add_solutions
from tests.labeling import API, seat, vote
from tests.programs import free_port
from tests.scripted import mock_server
from tests.site.console import PAGES, register, wavering


@pytest.fixture
def server(project):
    with mock_server(wavering) as running:
        register(project, running.url)
        yield running


@pytest.fixture(autouse=True)
def worker(db):
    jobs.report_worker("test", Queue.values)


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


def test_a_live_refresh_leaves_the_messages_for_the_next_page(cast, pages):
    browser = pages(cast.admin)
    browser.post(PAGES + "people/ann/remove/")
    browser.get(PAGES, headers={"X-Live": "true"})
    assert "ann was removed" in browser.get(PAGES + "people/").text
