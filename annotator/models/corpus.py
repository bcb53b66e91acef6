from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse

from annotator.models.people import Project
from learning import types


class Split(models.TextChoices):
    TRAIN = "train"
    VALIDATION = "validation"
    BENCH = "bench"


class Problem(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="problems", db_index=False)
    digest = models.UUIDField(help_text="A hash of the normalized statement.")
    statement = models.TextField()
    reference_answer = models.TextField(blank=True, default="")
    reference_solution = models.TextField(blank=True, default="")
    subset = models.TextField(blank=True, default="")
    split = models.CharField(choices=Split)
    trained_on = models.BooleanField(default=False, db_default=False)
    contaminated = models.BooleanField(
        default=False, db_default=False, help_text="Kept out of training and releases."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["digest", "project"], name="one_problem_a_statement"),
            models.CheckConstraint(
                condition=models.Q(trained_on=False) | models.Q(split=Split.TRAIN),
                name="trained_problems_are_not_held_out",
            ),
        ]
        indexes = [
            models.Index(
                fields=["project", "id"],
                include=["split", "subset", "contaminated"],
                name="problems_of_a_project",
            )
        ]

    def __str__(self) -> str:
        return self.statement[:60]


class Solution(models.Model):
    """Steps never change: a new summary is a new row that replaces this one. A raw trace has no steps."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="solutions", db_index=False)
    problem = models.ForeignKey(Problem, models.CASCADE, related_name="solutions", db_index=False)
    digest = models.UUIDField(help_text="A hash of the content, which makes a second import add nothing.")
    external_id = models.TextField(blank=True, default="")
    steps = ArrayField(models.TextField(), default=list)
    step_count = models.PositiveSmallIntegerField(default=0)
    trace = models.TextField(blank=True, default="", help_text="The raw response, chain of thought included.")
    generator = models.TextField(blank=True, default="")
    source = models.TextField(
        blank=True, default="", db_default="", help_text="Where it came from, for credit."
    )
    final_answer = models.TextField(blank=True, default="", db_default="")
    final_answer_correct = models.BooleanField(null=True)
    unfinished = models.BooleanField(default=False, db_default=False, help_text="The trace was cut off.")
    replaces = models.OneToOneField("self", models.PROTECT, null=True, related_name="replacement")
    retired = models.BooleanField(
        default=False, db_default=False, help_text="Replaced or set aside, and never queued again."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["problem", "digest"], name="one_solution_a_content")]
        indexes = [
            # Draws and counts read this narrow index in place of a million wide rows.
            models.Index(
                fields=["project", "id"],
                include=["problem", "step_count", "retired", "generator", "final_answer_correct"],
                name="solutions_of_a_project",
            ),
            models.Index(
                fields=["project", "id"],
                include=["problem"],
                condition=models.Q(step_count=0, retired=False),
                name="raw_traces",
            ),
        ]

    def __str__(self) -> str:
        return self.external_id or str(self.pk)

    def get_absolute_url(self) -> str:
        return reverse("solution", args=[self.project.slug, self.pk])

    def spec(self) -> types.Solution:
        problem = self.problem
        return types.Solution(
            problem.statement, tuple(self.steps), problem.reference_answer, problem.reference_solution
        )


class Upload(models.Model):
    """What an import reads: a file that is kept until it is imported, or a dataset's folder or Hub name."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="uploads")
    name = models.TextField()
    file = models.FileField(upload_to="uploads", blank=True)
    dataset = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name
