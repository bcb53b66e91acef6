"""The experts' reminder, through Django's SMTP backend to a server on loopback."""

import email
import email.policy
import threading
from socketserver import StreamRequestHandler, TCPServer

import environ
import pytest

from annotator.domain.jobs import jobs
from annotator.domain.people import reminders
from tests.labeling import start_round


class Session(StreamRequestHandler):
    """As much of RFC 5321 as a client needs to hand over a message."""

    def handle(self):
        recipients = []
        self.answer(220)
        while (line := self.rfile.readline().decode().strip()) and line.upper() != "QUIT":
            verb, address = line[:4].upper(), line.partition("<")[2].rstrip(">")
            if verb == "RCPT" and address in self.server.refused:
                self.answer(550, "No such mailbox")
                continue
            if verb == "RCPT":
                recipients.append(address)
            if verb == "DATA":
                self.answer(354)
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.inbox.append(
                    (recipients, email.message_from_bytes(text, policy=email.policy.SMTP))
                )
            self.answer(250)
        self.answer(221)

    def answer(self, code, text="OK"):
        self.wfile.write(f"{code} {text}\r\n".encode())


@pytest.fixture
def smtp(settings, cast):
    """Ann and Bob have addresses. The settings come from a URL, as they do from MISSTEP_EMAIL_URL."""
    for user in (cast.ann, cast.bob):
        user.email = f"{user}@example.test"
        user.save()
    with TCPServer(("127.0.0.1", 0), Session) as server:
        server.inbox, server.refused = [], set()
        url = f"smtp://127.0.0.1:{server.server_address[1]}"
        for name, value in environ.Env.email_url_config(url).items():
            setattr(settings, name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_each_expert_gets_a_reminder_of_their_own(project, settings, smtp, run_jobs):
    settings.SITE_URL = "http://localhost:8000"
    project.name = "Géométrie & <algèbre>"
    project.save()
    start_round(project)
    reminders.remind_experts()
    assert [job.result for job in run_jobs()] == [{"emails": 2}]
    assert [recipients for recipients, _ in smtp.inbox] == [["ann@example.test"], ["bob@example.test"]]
    message = smtp.inbox[0][1]
    assert message["Subject"].strip() == "Cases wait for you in Géométrie & <algèbre>"
    assert (message["From"], message["To"]) == (settings.DEFAULT_FROM_EMAIL, "ann@example.test")
    assert "Géométrie & <algèbre>" in message.get_content()
    assert "http://localhost:8000/p/algebra/work/" in message.get_content()


def test_a_mailbox_that_the_server_refuses_is_named_and_alone_is_tried_again(project, smtp, run_jobs):
    smtp.refused.add("ann@example.test")
    start_round(project)
    reminders.remind_experts()
    [job] = run_jobs()
    assert job.state == "failed"
    assert "ann: " in job.error
    assert "No such mailbox" in job.error
    smtp.refused.clear()
    jobs.resume_job(job)
    assert [job.state for job in run_jobs()] == ["succeeded"]
    assert [recipients for recipients, _ in smtp.inbox] == [["bob@example.test"], ["ann@example.test"]]
