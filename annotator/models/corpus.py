from django.contrib.postgres.fields import ArrayField
from django.db import models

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
            models.UniqueConstraint(fields=["project", "digest"], name="one_problem_a_statement"),
            models.CheckConstraint(
                condition=models.Q(trained_on=False) | models.Q(split=Split.TRAIN),
                name="trained_problems_are_not_held_out",
            ),
        ]

    def __str__(self) -> str:
        return self.statement[:60]


class Solution(models.Model):
    """Steps never change: a new summary is a new row that replaces this one. A raw trace has no steps."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="solutions")
    problem = models.ForeignKey(Problem, models.CASCADE, related_name="solutions")
    digest = models.UUIDField(help_text="A hash of the content, which makes a second import add nothing.")
    external_id = models.TextField(blank=True, default="")
    steps = ArrayField(models.TextField(), default=list)
    step_count = models.PositiveSmallIntegerField(default=0)
    trace = models.TextField(blank=True, default="", help_text="The raw response, chain of thought included.")
    generator = models.TextField(blank=True, default="")
    final_answer_correct = models.BooleanField(null=True)
    replaces = models.OneToOneField("self", models.PROTECT, null=True, related_name="replacement")
    retired = models.BooleanField(
        default=False, db_default=False, help_text="Replaced or set aside, and never queued again."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["problem", "digest"], name="one_solution_a_content")]

    def __str__(self) -> str:
        return self.external_id or str(self.pk)

    def spec(self) -> types.Solution:
        problem = self.problem
        return types.Solution(
            problem.statement, tuple(self.steps), problem.reference_answer, problem.reference_solution
        )
