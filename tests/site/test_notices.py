"""Webhooks, to a loopback server of the test's own, and the experts' email."""

import base64
import hashlib
import hmac
import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.core import mail
from django.db.models import F

from annotator.domain.errors import Refused
from annotator.domain.jobs import jobs, webhooks
from annotator.domain.people import people, reminders
from annotator.models.jobs import Job, JobLine
from annotator.models.notices import Reminder
from tests.factories import add_solutions
from tests.labeling import API, seat, start_round


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def receiver(cast, rest):
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received, server.status = [], 204
        url = f"http://127.0.0.1:{server.server_port}/hooks/PATH-SECRET"
        server.webhook = rest(cast.root).post(API + "webhooks/", {"url": url}).json()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def told(receiver):
    return [json.loads(body) for _, body in receiver.received]


def break_down(run):
    raise Refused("The disk is on fire.")


def retry_now():
    for job in Job.objects.filter(state="paused"):
        Job.objects.filter(pk=job.pk).update(checkpoint=job.checkpoint | {"due": 0})
    webhooks.sweep()


def test_each_change_of_a_round_s_state_is_delivered_signed(project, cast, rest, receiver, run_jobs):
    add_solutions(project, 1)
    rest(cast.admin).post(API + "rounds/", {"budget": 1, "strategy": "random"})
    run_jobs()
    rest(cast.admin).post(API + "rounds/1/cancel/")
    run_jobs()
    assert [(own["type"], own["data"]["state"]) for own in told(receiver)] == [
        ("round.changed", state) for state in ("scoring", "annotating", "cancelled")
    ]
    key = base64.b64decode(receiver.webhook["secret"].removeprefix("whsec_"))
    for headers, body in receiver.received:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert (
            headers["webhook-signature"]
            == "v1," + base64.b64encode(hmac.new(key, signed, hashlib.sha256).digest()).decode()
        )


def test_a_failed_job_is_announced_only_to_its_own_project(project, receiver, run_jobs):
    job = jobs.enqueue(break_down, project, kind="import")
    jobs.enqueue(break_down, people.create_project("other"), kind="import")
    run_jobs()
    ((event, data),) = [(own["type"], own["data"]) for own in told(receiver)]
    assert (event, data["id"], data["error"]) == ("job.failed", job.pk, "The disk is on fire.")


def test_a_delivery_is_tried_again_when_due_under_the_same_id(project, receiver, run_jobs):
    receiver.status = 503
    jobs.enqueue(break_down, project, kind="import")
    delivery = run_jobs()[-1]
    assert (delivery.state, "answered 503" in delivery.error) == ("paused", True)
    webhooks.sweep()
    assert not run_jobs()
    receiver.status = 200
    retry_now()
    assert [job.state for job in run_jobs()] == ["succeeded"]
    first, second = (headers["webhook-id"] for headers, _ in receiver.received)
    assert first == second


def test_a_delivery_follows_no_redirect_and_fails_in_the_end_without_a_further_event(
    project, receiver, run_jobs
):
    receiver.status = 307
    jobs.enqueue(break_down, project, kind="import")
    while run_jobs():
        retry_now()
    assert len(receiver.received) == 6
    assert webhooks.list_deliveries(project).get().state == "failed"


def test_a_removed_webhook_gets_nothing_more(project, cast, rest, receiver, run_jobs):
    address = f"{API}webhooks/{receiver.webhook['id']}/"
    assert rest(cast.root).post(address + "test/").status_code == 202
    assert rest(cast.root).delete(address).status_code == 204
    run_jobs()
    assert not receiver.received


def test_the_secret_and_the_address_s_path_are_never_shown_again(cast, rest, pages, receiver, run_jobs):
    receiver.status = 500
    rest(cast.root).post(f"{API}webhooks/{receiver.webhook['id']}/test/")
    run_jobs()
    shown = (
        pages(cast.root).get("/p/algebra/settings/webhooks/").text
        + rest(cast.root).get(API + "webhooks/").text
    )
    shown += str([*Job.objects.values(), *JobLine.objects.values()])
    assert "answered 500" in shown
    assert receiver.webhook["secret"] not in shown
    assert "PATH-SECRET" not in shown


def test_only_a_site_admin_names_tests_or_removes_a_webhook(cast, rest, pages, receiver):
    admin, browser, one = rest(cast.admin), pages(cast.admin), f"webhooks/{receiver.webhook['id']}/"
    body = {"url": f"http://127.0.0.1:{receiver.server_port}/", "events": ["job.failed"]}
    replies = [admin.post(API + "webhooks/", body), admin.post(f"{API}{one}test/"), admin.delete(API + one)]
    replies += [
        browser.post(f"/p/algebra/settings/{own}", body)
        for own in ("webhooks/", f"{one}test/", f"{one}remove/")
    ]
    assert {reply.status_code for reply in replies} == {403}


@pytest.mark.parametrize(
    "url", ["127.0.0.1/hook", "ftp://127.0.0.1/", "http://me:pw@127.0.0.1/", "http://127.0.0.1:x/"]
)
def test_a_bad_address_is_refused_by_field(cast, rest, url):
    assert list(rest(cast.root).post(API + "webhooks/", {"url": url}).json()) == ["url"]


@pytest.fixture
def remind(cast, settings, run_jobs):
    """Ann and Bob have addresses. `remind()` sweeps, and gives the addresses that were written to."""
    settings.SITE_URL = "http://localhost:8000"
    for user in (cast.ann, cast.bob, cast.admin):
        user.email = f"{user}@example.test"
        user.save()

    def sweep():
        mail.outbox.clear()
        reminders.remind_experts()
        run_jobs()
        return [address.partition("@")[0] for message in mail.outbox for address in message.to]

    return sweep


def test_an_expert_is_told_once_each_time_that_their_queue_fills(project, cast, rest, remind):
    assert remind() == []
    start_round(project)
    assert remind() == ["ann", "bob"]
    assert "http://localhost:8000/p/algebra/work/" in mail.outbox[0].body
    assert remind() == []
    seat(rest, cast.ann)[0].label(-1)
    assert remind() == []
    start_round(project)
    assert remind() == []
    Reminder.objects.update(sent_at=F("sent_at") - timedelta(hours=2))
    assert remind() == ["ann"]


def test_nobody_is_told_who_is_at_work_or_has_no_case_in_their_subjects(project, cast, rest, remind):
    start_round(project, 2, subset="algebra")
    seat(rest, cast.ann)[0].claim()
    cast.bob.memberships.update(subjects=["geometry"])
    assert remind() == []


def test_a_refused_address_fails_the_job_and_a_retry_writes_only_to_that_one(project, remind, monkeypatch):
    send = reminders.send_mail

    def refuse_ann(subject, text, sender, to):
        if to == ["ann@example.test"]:
            raise OSError("No such mailbox.")
        send(subject, text, sender, to)

    start_round(project)
    monkeypatch.setattr(reminders, "send_mail", refuse_ann)
    assert remind() == ["bob"]
    job = project.jobs.get(state="failed")
    assert "ann: No such mailbox." in job.error
    monkeypatch.setattr(reminders, "send_mail", send)
    jobs.resume_job(job)
    assert remind() == ["ann"]


def test_nothing_is_queued_where_email_is_not_configured(project, remind):
    start_round(project)
    reminders.sweep()
    assert not project.jobs.exists()
