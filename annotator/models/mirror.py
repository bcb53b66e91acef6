"""Mirror-Critique's tables. Critiques are model-labelled, and nothing here ever becomes a Label."""

from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q
from django.urls import reverse

from annotator.models.corpus import Solution
from annotator.models.jobs import Job
from annotator.models.people import Project
from annotator.models.verifiers import LanguageModel, Verifier
from learning.mirror.balance import Sides
from learning.types import Kind


class CritiqueSet(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="critique_sets")
    job = models.OneToOneField(Job, models.CASCADE, related_name="critique_set")
    critic = models.ForeignKey(LanguageModel, models.PROTECT, related_name="+")
    kind = models.CharField(choices=Verifier.Kind)

    def __str__(self) -> str:
        return f"Critique set {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("critique-set", args=[self.project.slug, self.pk])

    @property
    def verifier_kind(self) -> Kind:
        return "opv" if self.kind == Verifier.Kind.OPV else "mirror"


class Critique(models.Model):
    """A solution's way through the filters, with the critique that got furthest."""

    set = models.ForeignKey(CritiqueSet, models.CASCADE, related_name="critiques", db_index=False)
    solution = models.ForeignKey(Solution, models.CASCADE, related_name="critiques")
    fate = models.CharField()
    text = models.TextField(blank=True)
    verdict = models.IntegerField(null=True)
    leak = models.TextField(blank=True)

    sampled = models.BooleanField(default=False, help_text="Sent to the experts.")
    checker = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    held_at = models.DateTimeField(null=True)
    sound = models.BooleanField(null=True)
    note = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["set", "solution"], name="one_critique_a_solution")]
        indexes = [
            models.Index(fields=["set", "fate", "id"], name="critique_by_fate"),
            models.Index(fields=["set"], condition=Q(sampled=True), name="critique_sampled"),
        ]

    def __str__(self) -> str:
        return f"Critique {self.pk}"


class Assessment(models.Model):
    """A verifier's accuracy on right and on wrong solutions, and how voting with it does."""

    verifier = models.ForeignKey(Verifier, models.CASCADE, related_name="assessments")
    job = models.OneToOneField(Job, models.CASCADE, related_name="assessment")
    sides = models.JSONField()
    beta = models.FloatField()
    tau = models.FloatField()
    comparison = models.JSONField(null=True, help_text="Weighted and majority voting on the bench split.")
    promoted_at = models.DateTimeField(null=True, help_text="The latest is the project's Mirror verifier.")

    def __str__(self) -> str:
        return f"Assessment {self.pk}"

    @property
    def accuracy(self) -> Sides:
        return Sides(**self.sides)

    @property
    def objection(self) -> str:
        return self.accuracy.objection
