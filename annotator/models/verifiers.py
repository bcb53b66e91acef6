import msgspec
from django.db import models

from annotator.models.jobs import Job, Queue
from annotator.models.people import Project
from annotator.storage import local_folder
from learning import types


class LanguageModel(models.Model):
    """Weights or an endpoint. It may summarize, solve, teach, critique or verify."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="language_models")
    name = models.SlugField(max_length=100, db_index=False)
    source = models.TextField(help_text="A hub name, a folder, or the name that the endpoints serve.")
    weights = models.TextField(blank=True, help_text="A stored folder of trained weights, used for the source.")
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

    def spec(self) -> types.Verifier:
        return types.Verifier(
            model=self.model.spec(),
            kind=msgspec.convert(str(self.kind), types.Kind),
            prompt=self.prompt,
            sampling=msgspec.convert(self.sampling, types.Sampling),
            with_reference=self.with_reference,
        )
