from django.contrib.auth.models import User
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now
from django.urls import reverse

from annotator.models.people import Project


class Queue(models.TextChoices):
    DEFAULT = "default"
    MODELS = "models"
    TRAINING = "training"


class Job(models.Model):
    """Any long work. The row is the job; a Celery message only wakes a worker to claim it."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        PAUSED = "paused"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    kind = models.CharField()
    handler = models.CharField(help_text="The dotted path of the function that does the work.")
    params = models.JSONField(default=dict)
    queue = models.CharField(choices=Queue, default=Queue.DEFAULT)

    state = models.CharField(choices=State, default=State.QUEUED)
    progress = models.FloatField(default=0)
    stage = models.TextField(blank=True)
    checkpoint = models.JSONField(default=dict, help_text="What a later attempt resumes from.")
    result = models.JSONField(null=True)
    error = models.TextField(blank=True)
    tokens = models.BigIntegerField(default=0, help_text="Output tokens drawn from models.")
    token_cap = models.BigIntegerField(null=True)
    pilot = models.BooleanField(default=False, help_text="Pause after a few prompts, with an estimate.")

    attempt = models.PositiveIntegerField(default=0)
    fruitless_attempts = models.PositiveSmallIntegerField(default=0)
    worker = models.CharField(blank=True)
    heartbeat = models.DateTimeField(db_default=Now(), help_text="While queued, when it was last sent.")
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["state"], condition=models.Q(state__in=["queued", "running"]), name="live_jobs"
            )
        ]

    def __str__(self) -> str:
        return f"Job {self.pk} ({self.kind})"

    def get_absolute_url(self) -> str:
        return reverse("job", args=[self.project.slug, self.pk])

    @property
    def live(self) -> bool:
        return self.state in (self.State.QUEUED, self.State.RUNNING)

    @property
    def resumable(self) -> bool:
        return self.state in (self.State.PAUSED, self.State.FAILED, self.State.CANCELLED)


class JobLine(models.Model):
    """A line of a job's log or, with `data`, a point on its curves."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="lines")
    text = models.TextField(blank=True)
    data = models.JSONField(null=True)
    at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return self.text


class Worker(models.Model):
    name = models.CharField(primary_key=True)
    queues = ArrayField(models.CharField(choices=Queue))
    heartbeat = models.DateTimeField()
    machine = models.JSONField(default=dict, help_text="What a training worker's host has to train with.")

    def __str__(self) -> str:
        return self.name
