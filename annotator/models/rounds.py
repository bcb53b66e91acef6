from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse

from annotator.models.corpus import Split
from annotator.models.jobs import Job
from annotator.models.people import Project
from annotator.models.verifiers import Verifier


class Round(models.Model):
    class State(models.TextChoices):
        SCORING = "scoring"
        ANNOTATING = "annotating"
        TRAINING = "training"
        EVALUATING = "evaluating"
        REFRESHING = "refreshing"
        DONE = "done"
        CANCELLED = "cancelled"

    class Strategy(models.TextChoices):
        UNCERTAINTY = "uncertainty"
        RANDOM = "random"
        CALIBRATION = "calibration"

    project = models.ForeignKey(Project, models.CASCADE, related_name="rounds")
    number = models.PositiveIntegerField()
    budget = models.PositiveIntegerField()
    strategy = models.CharField(choices=Strategy, default=Strategy.UNCERTAINTY)
    purpose = models.CharField(choices=Split, default=Split.TRAIN)
    train = models.BooleanField(default=True)
    settings = models.JSONField(default=dict)

    state = models.CharField(choices=State, default=State.SCORING)
    paused = models.BooleanField(default=False)
    job = models.ForeignKey(
        Job, models.PROTECT, null=True, related_name="+", help_text="The job behind the present state."
    )
    verifier = models.ForeignKey(
        Verifier, models.PROTECT, null=True, related_name="+", help_text="Whose votes chose the cases."
    )
    trained = models.OneToOneField(Verifier, models.PROTECT, null=True, related_name="round")
    report = models.JSONField(default=dict, help_text="What each finished state found, under its name.")
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "number"], name="one_round_a_number"),
            models.CheckConstraint(
                condition=models.Q(purpose=Split.TRAIN)
                | (models.Q(train=False) & ~models.Q(strategy="uncertainty")),
                name="held_out_rounds_are_random_and_never_train",
            ),
        ]

    def __str__(self) -> str:
        return f"Round {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("round", args=[self.project.slug, self.number])

    @property
    def over(self) -> bool:
        return self.state in (self.State.DONE, self.State.CANCELLED)
