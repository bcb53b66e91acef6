from urllib.parse import urlsplit

from django.contrib.postgres.fields import ArrayField
from django.db import models

from annotator.models.people import Member, Project


class Webhook(models.Model):
    """An address that is told of a project's events. Its path may be a secret too, so only its host is shown."""

    class Event(models.TextChoices):
        ROUND_CHANGED = "round.changed", "A round changes state"
        JOB_FAILED = "job.failed", "A job fails"

    project = models.ForeignKey(Project, models.CASCADE, related_name="webhooks")
    url = models.TextField()
    secret = models.CharField()
    events = ArrayField(models.CharField(choices=Event))
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.host

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc


class Reminder(models.Model):
    """What an expert was last told, so that a queue that fills is worth one email."""

    member = models.OneToOneField(Member, models.CASCADE, related_name="reminder")
    knows = models.BooleanField(default=False, help_text="That cases wait. Cleared when their queue empties.")
    sent_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Reminder {self.pk}"
