from unittest.mock import Mock

import pytest

from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run, Superseded
from annotator.domain.people import people
from annotator.management import following
from annotator.models.jobs import Job, Queue
from annotator.models.people import Project
from tests.labeling import API
from tests.site import handlers
from tests.site.console import PAGES


def test_a_superseded_attempt_cannot_write(run):
    jobs.abandon(run.job, "it fell silent.")
    successor = Run(jobs.claim(run.job.pk, "another worker"))
    with pytest.raises(Superseded), run.writing():
        people.create_project("stale")
    with pytest.raises(Superseded):
        run.save(done=1)
    with successor.writing():
        people.create_project("fresh")
    assert set(Project.objects.values_list("slug", flat=True)) == {"algebra", "fresh"}


def test_a_part_fills_its_stretch_and_progress_never_goes_back(run):
    run.part(0.5, 1).part(0, 0.5).progress(0.5, "Scoring")
    run.progress(0.1, "Again")
    run.job.refresh_from_db()
    assert (run.job.progress, run.job.stage) == (0.625, "Again")


def test_a_log_takes_any_text(run):
    run.log("a\0b \ud800 <b>" + "x" * 5000)
    assert run.job.lines.get().text.startswith("a␀b ? <b>")


def test_a_refusal_fails_a_job_at_once_and_it_can_be_retried(project, cast, rest, run_jobs):
    job = jobs.enqueue(handlers.refuse, project, kind="test")
    run_jobs()
    client, address = rest(cast.admin), f"/api/v1/jobs/{job.pk}/"
    seen = client.get(address).json()
    assert (seen["state"], seen["error"], seen["attempt"]) == ("failed", "The file is empty.", 1)
    assert client.post(address + "resume/").json()["state"] == "queued"
    assert client.post(address + "resume/").status_code == 409
    assert client.post(address + "pause/").json()["state"] == "paused"
    assert client.post(address + "cancel/").json()["state"] == "cancelled"
    assert run_jobs() == []


def test_a_job_is_for_its_project_s_admins_alone(run, cast, rest):
    statuses = [rest(user).get(f"/api/v1/jobs/{run.job.pk}/").status_code for user in vars(cast).values()]
    assert statuses == [200, 200, 403, 403, 403, 403, 403, 404]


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


def test_a_command_shows_each_stage_once_where_it_can_draw_no_bar(run, monkeypatch, capsys):
    turns = iter([{"stage": "Waiting for GPUs"}] * 2 + [{"stage": "Training"}, {"state": "succeeded"}])
    monkeypatch.setattr(
        following, "time", Mock(monotonic=int, sleep=lambda _: Job.objects.update(**next(turns)))
    )
    following.follow(run.job)
    assert capsys.readouterr().err == "Waiting for GPUs\nTraining\n"
