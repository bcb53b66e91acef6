"""Email that tells an expert when cases wait for them: one each time that their empty queue fills."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.cache import cache
from django.core.mail import send_mail
from django.db import transaction
from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from annotator.domain.errors import Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.labeling.queue import peek_case
from annotator.models.notices import Reminder
from annotator.models.people import Member, Project, Role

SWEEP_SECONDS = 60
LEAST_GAP = timedelta(hours=1)
AT_WORK = timedelta(minutes=5)


def sweep() -> None:
    if settings.SENDS_EMAIL and cache.add("reminders:swept", True, SWEEP_SECONDS):
        remind_experts()


def remind_experts() -> None:
    """Looking at the queues covers every way that one fills: a launch, a resumed round, a call for advice."""
    for project in Project.objects.filter(members__in=_reachable()).distinct():
        with transaction.atomic():
            experts = _reachable().filter(project=project).order_by("pk")
            if due := [member.pk for member in experts if _is_due(member)]:
                jobs.enqueue(send_reminders, project, kind="email", member_ids=due)


def _reachable() -> QuerySet[Member]:
    experts = Member.objects.filter(role=Role.EXPERT, active=True, paused=False, user__is_active=True)
    return experts.exclude(user__email="").select_related("project", "user")


def _is_due(member: Member) -> bool:
    # Under its lock, so that two workers' sweeps send one email.
    reminder, _ = Reminder.objects.select_for_update().get_or_create(member=member)
    now, waiting = timezone.now(), peek_case(member) is not None
    news = waiting and not reminder.knows
    if waiting == reminder.knows or (news and reminder.sent_at and now - reminder.sent_at < LEAST_GAP):
        return False
    due = news and not member.assignments.filter(state="held", held_at__gt=now - AT_WORK).exists()
    reminder.knows, reminder.sent_at = waiting, now if due else reminder.sent_at
    reminder.save()
    return due


def send_reminders(run: Run, member_ids: list[int]) -> dict[str, Any]:
    """One address that is refused keeps no other expert from being told. A retry sends only what is left."""
    project, sent, failures = run.project, run.job.checkpoint.get("sent", []), []
    link = settings.SITE_URL and settings.SITE_URL + reverse("workbench", args=[project.slug])
    subject = " ".join(f"Cases wait for you in {project.name}".split())
    for member in _reachable().filter(pk__in=member_ids).exclude(pk__in=sent).order_by("pk"):
        text = render_to_string("people/reminder.txt", {"member": member, "link": link})
        try:
            send_mail(subject, text, None, [member.user.email])
        except OSError as error:
            failures.append(f"{member}: {error}")
        else:
            run.save(sent=(sent := [*sent, member.pk]))
    if failures:
        raise Refused("\n".join(["Some emails were not sent.", *failures]))
    return {"emails": len(sent)}
