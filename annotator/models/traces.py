"""What the jobs that prepare the pool leave behind: summaries, rollouts and benchmark matches."""

from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q
from django.urls import reverse

from annotator.models.corpus import Problem, Solution
from annotator.models.jobs import Job
from annotator.models.people import Project
from annotator.models.verifiers import LanguageModel


class Summary(models.Model):
    """How a solution got its steps or, with a fault, why its trace was set aside."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="summaries")
    solution = models.ForeignKey(Solution, models.CASCADE, related_name="summaries")
    model = models.ForeignKey(LanguageModel, models.PROTECT, related_name="summaries")
    job = models.ForeignKey(Job, models.CASCADE, related_name="summaries")
    version = models.PositiveSmallIntegerField(default=1)
    attempts = models.PositiveSmallIntegerField()
    complaint = models.TextField(blank=True, help_text="What was wrong with the version before.")
    fault = models.CharField(blank=True)
    rejected_text = models.TextField(blank=True)

    # Only a summary that was drawn at random can be judged, so that the faithful share is unbiased.
    drawn_for = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    drawn_at = models.DateTimeField(null=True)
    faithful = models.BooleanField(null=True)
    note = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["solution"], condition=Q(fault=""), name="one_summary_a_solution"
            ),
            models.UniqueConstraint(fields=["solution"], condition=~Q(fault=""), name="one_fault_a_solution"),
            models.CheckConstraint(
                condition=Q(faithful=None) | Q(drawn_for__isnull=False), name="judged_summaries_were_drawn"
            ),
        ]

    def __str__(self) -> str:
        return f"Summary {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("summary", args=[self.project.slug, self.solution_id])


class Rollout(models.Model):
    """How often a job drew a solution. The pool holds it once, but pass rates and votes count every draw.

    Draws that were cut off or empty have no solution.
    """

    job = models.ForeignKey(Job, models.CASCADE, related_name="rollouts", db_index=False)
    problem = models.ForeignKey(Problem, models.CASCADE, related_name="rollouts")
    solution = models.ForeignKey(Solution, models.CASCADE, null=True, related_name="rollouts")
    copies = models.PositiveIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["job", "problem", "solution"], nulls_distinct=False, name="one_count_a_rollout"
            )
        ]

    def __str__(self) -> str:
        return f"Rollout {self.pk}"


class Benchmark(models.Model):
    """Problems that the pool must not copy."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="benchmarks")
    name = models.CharField(max_length=100)
    size = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_benchmark_a_name")]

    def __str__(self) -> str:
        return self.name


class BenchmarkProblem(models.Model):
    benchmark = models.ForeignKey(Benchmark, models.CASCADE, related_name="problems")
    statement = models.TextField()

    def __str__(self) -> str:
        return self.statement[:60]


class Embedding(models.Model):
    """Kept by a hash of the embedding model's name and the text, so that each is paid for once."""

    key = models.UUIDField(primary_key=True)
    vector = models.BinaryField()

    def __str__(self) -> str:
        return str(self.key)


class Match(models.Model):
    """A problem that copies a benchmark's, or its twin in another split. It is kept out unless cleared."""

    class State(models.TextChoices):
        OPEN = "open"
        CONFIRMED = "confirmed"
        CLEARED = "cleared"

    project = models.ForeignKey(Project, models.CASCADE, related_name="matches")
    problem = models.ForeignKey(Problem, models.CASCADE, related_name="matches")
    original = models.ForeignKey(BenchmarkProblem, models.CASCADE, null=True, related_name="matches")
    twin = models.ForeignKey(Problem, models.CASCADE, null=True, related_name="+")
    how = models.CharField()
    similarity = models.FloatField()
    state = models.CharField(choices=State, default=State.OPEN)
    decided_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["problem", "original", "twin"], nulls_distinct=False, name="one_match_a_pair"
            ),
            models.CheckConstraint(
                condition=Q(original=None, twin__isnull=False) | Q(original__isnull=False, twin=None),
                name="a_match_has_one_other_side",
            ),
        ]

    def __str__(self) -> str:
        return f"Match {self.pk}"
