from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse

from annotator.models.jobs import Job
from annotator.models.people import Project


class Release(models.Model):
    """A frozen version of OPV-Bench. The row is made once its files are written, and never changes."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="releases", db_index=False)
    name = models.CharField()
    job = models.OneToOneField(Job, models.PROTECT, related_name="release")
    folder = models.TextField(help_text="Where the storage keeps its files.")
    checksums = models.JSONField(help_text="The SHA-256 of each file, by name.")
    facts = models.JSONField(help_text="What its card says.")
    solution_ids = ArrayField(models.BigIntegerField())
    labels = ArrayField(models.SmallIntegerField())
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_release_a_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("release", args=[self.project.slug, self.name])

    @property
    def sha256(self) -> str:
        return self.checksums["bench.jsonl"]
