"""Telling other services what happened, by POSTs signed as the Standard Webhooks specification says."""

import base64
import hmac
import json
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import httpx
from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from annotator.domain.errors import Conflict, NotFound, Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Paused, Run
from annotator.models.jobs import Job
from annotator.models.notices import Webhook
from annotator.models.people import Project
from annotator.models.rounds import Round

KIND = "webhook"
MOST_WEBHOOKS = 10
TIMEOUT_SECONDS = 10
MINUTES_BEFORE_RETRY = (1, 5, 30, 120, 600)
SECRET_PREFIX = "whsec_"


def add_webhook(project: Project, url: str, events: Sequence[str]) -> Webhook:
    """The caller has checked that a site admin names the address, and shows them the secret this once."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise Refused(f"That is no address: {error}", field="url") from None
    if address.scheme not in ("http", "https") or not address.host or address.userinfo:
        raise Refused("Give an http or https address, with no user name or password in it.", field="url")
    if project.webhooks.count() >= MOST_WEBHOOKS:
        raise Refused(f"A project has at most {MOST_WEBHOOKS} webhooks.")
    secret = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    return project.webhooks.create(url=url, events=sorted(set(events)), secret=secret)


def find_webhook(project: Project, webhook_id: int) -> Webhook:
    webhook = project.webhooks.filter(pk=webhook_id).first()
    if webhook is None:
        raise NotFound(f"{project} has no webhook {webhook_id}.")
    return webhook


def remove_webhook(webhook: Webhook) -> None:
    """Deliveries that are still to come find it gone, and send nothing."""
    webhook.delete()


def list_deliveries(project: Project) -> QuerySet[Job]:
    return project.jobs.filter(kind=KIND).order_by("-pk")


def announce_round(round: Round) -> None:
    """Call it in the transaction that changes the state, so that both happen or neither does."""
    data = {"number": round.number, "state": str(round.state), "purpose": str(round.purpose)}
    _announce(round.project, Webhook.Event.ROUND_CHANGED, data, round.get_absolute_url())


def announce_failure(job: Job, error: str) -> None:
    # A delivery that fails must not be announced by another.
    if job.kind != KIND:
        data = {"id": job.pk, "kind": job.kind, "error": error}
        _announce(job.project, Webhook.Event.JOB_FAILED, data, job.get_absolute_url())


def _announce(project: Project, event: str, data: dict[str, Any], path: str) -> None:
    for webhook in project.webhooks.filter(events__contains=[event]):
        _enqueue(webhook, event, data | {"url": settings.SITE_URL + path})


def ping_webhook(webhook: Webhook) -> Job:
    return _enqueue(webhook, "ping", {})


def _enqueue(webhook: Webhook, event: str, data: dict[str, Any]) -> Job:
    payload = {
        "type": str(event),
        "timestamp": timezone.now().isoformat(),
        "data": {"project": webhook.project.slug, **data},
    }
    message: dict[str, Any] = {"message_id": f"msg_{secrets.token_hex(16)}", "payload": payload}
    return jobs.enqueue(deliver, webhook.project, kind=KIND, webhook=webhook.pk, host=webhook.host, **message)


def sign(secret: str, message_id: str, timestamp: int, body: bytes) -> str:
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


def deliver(run: Run, webhook: int, host: str, message_id: str, payload: dict[str, Any]) -> dict[str, Any]:
    """One try. Between tries the job is paused, so that a dead receiver holds no worker."""
    receiver = run.project.webhooks.filter(pk=webhook).first()
    if receiver is None:
        return {"note": "The webhook was removed, so nothing was sent."}
    trouble = _post(receiver, message_id, json.dumps(payload).encode())
    if not trouble:
        return {"event": payload["type"], "delivered_to": host}
    tries = run.job.checkpoint.get("tries", 0)
    run.log(trouble)
    if tries >= len(MINUTES_BEFORE_RETRY) or payload["type"] == "ping":
        raise Refused(trouble)
    run.save(tries=tries + 1, due=time.time() + 60 * MINUTES_BEFORE_RETRY[tries])
    raise Paused(f"{trouble} The next try is {MINUTES_BEFORE_RETRY[tries]} min after this one.")


def _post(webhook: Webhook, message_id: str, body: bytes) -> str:
    """What went wrong, if anything. No redirect is followed, and the reply's body is never read."""
    timestamp = int(time.time())
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": sign(webhook.secret, message_id, timestamp, body),
    }
    try:
        with httpx.stream(
            "POST", webhook.url, content=body, headers=headers, timeout=TIMEOUT_SECONDS
        ) as reply:
            return "" if reply.is_success else f"{webhook.host} answered {reply.status_code}."
    except httpx.HTTPError as error:
        return f"{webhook.host} could not be reached ({type(error).__name__})."


def sweep() -> None:
    """Queue again the deliveries whose next try is due."""
    waiting = Job.objects.filter(kind=KIND, state=Job.State.PAUSED, finished_at=None)
    for job in waiting.filter(checkpoint__due__lte=time.time()):
        # Another worker's sweep may get there first.
        with suppress(Conflict):
            jobs.resume_job(job)
