from hashlib import blake2b
from uuid import UUID

import msgspec
from django.db import models
from django.urls import reverse

from annotator.models.jobs import Job, Queue
from annotator.models.people import Project
from annotator.storage import local_folder
from learning import types


class LanguageModel(models.Model):
    """Weights or an endpoint. It may summarize, solve, teach, critique or verify."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="language_models")
    name = models.SlugField(max_length=100, db_index=False)
    source = models.TextField(help_text="A hub name, a folder, or the name that the endpoints serve.")
    base = models.TextField(
        blank=True, default="", help_text="The hub name or folder of the weights that the endpoints serve."
    )
    weights = models.TextField(
        blank=True, help_text="A stored folder of trained weights, used for the source."
    )
    adapter = models.TextField(blank=True, help_text="A stored folder with a LoRA adapter.")
    endpoints = models.JSONField(default=list)
    api_key = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_model_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def queue(self) -> Queue:
        """Calling an endpoint needs no GPU, so it never waits for one."""
        return Queue.DEFAULT if self.endpoints else Queue.MODELS

    @property
    def trainable(self) -> bool:
        return bool(self.base) or not self.endpoints

    def local_spec(self) -> types.Model:
        """The weights themselves, even where endpoints serve them."""
        served = self.spec()
        return types.Model(self.base or served.name, served.adapter)

    def spec(self) -> types.Model:
        return types.Model(
            name=str(local_folder(self.weights)) if self.weights else self.source,
            adapter=str(local_folder(self.adapter)) if self.adapter else "",
            endpoints=tuple(self.endpoints),
            api_key=self.api_key,
        )


class Verifier(models.Model):
    """An immutable version: a model and the way it is asked."""

    class Kind(models.TextChoices):
        OPV = "opv", "OPV"
        MIRROR = "mirror", "Mirror"

    project = models.ForeignKey(Project, models.CASCADE, related_name="verifiers")
    name = models.SlugField(max_length=100, db_index=False)
    model = models.ForeignKey(LanguageModel, models.PROTECT, related_name="verifiers")
    kind = models.CharField(choices=Kind, default=Kind.OPV)
    prompt = models.TextField(blank=True)
    sampling = models.JSONField(default=dict)
    with_reference = models.BooleanField(default=False)
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="children")
    # One to one, so that no job can register a second verifier.
    job = models.OneToOneField(Job, models.PROTECT, null=True, related_name="verifier")
    provenance = models.JSONField(default=dict, help_text="The data, settings and libraries that trained it.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_verifier_a_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("verifier", args=[self.project.slug, self.name])

    @property
    def asking_key(self) -> UUID:
        """Verifiers with the same key send the same prompts, so they can train on the same samples."""
        return UUID(bytes=blake2b(f"{self.with_reference} {self.prompt}".encode(), digest_size=16).digest())

    def spec(self) -> types.Verifier:
        return types.Verifier(
            model=self.model.spec(),
            kind=msgspec.convert(str(self.kind), types.Kind),
            prompt=self.prompt,
            sampling=msgspec.convert(self.sampling, types.Sampling),
            with_reference=self.with_reference,
        )


class Promotion(models.Model):
    """A verifier became current. Rolling back marks the row undone and restores the one before."""

    verifier = models.ForeignKey(Verifier, models.CASCADE, related_name="promotions")
    replaced = models.ForeignKey(Verifier, models.CASCADE, null=True, related_name="+")
    undone = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Promotion {self.pk}"


class KeptSample(models.Model):
    """A verification in RFT's cumulative set. It is trained on only while its verdict equals the label."""

    solution = models.ForeignKey("annotator.Solution", models.CASCADE, related_name="kept_samples")
    asking = models.UUIDField(help_text="The `asking_key` of the verifier that it was drawn for.")
    verdict = models.SmallIntegerField()
    text = models.TextField()
    source = models.TextField(help_text="The verifier or teacher that wrote it.")
    hinted = models.BooleanField()

    def __str__(self) -> str:
        return f"Kept sample {self.pk}"
