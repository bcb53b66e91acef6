"""What verifiers said, and what was concluded from it."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from annotator.models.corpus import Solution, Split
from annotator.models.jobs import Job
from annotator.models.verifiers import Verifier


class VerificationBatch(models.Model):
    """Samples `first` and onwards of one prompt. Kept together, they compress well and take few rows."""

    verifier = models.ForeignKey(Verifier, models.CASCADE, related_name="+", db_index=False)
    key = models.UUIDField(help_text="A hash of the rendered prompt and the sampling settings.")
    first = models.IntegerField()
    texts = ArrayField(models.TextField())
    finishes = ArrayField(models.CharField())
    tokens = ArrayField(models.IntegerField())
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [models.Index(fields=["verifier", "key"], name="verifications_of_a_prompt")]

    def __str__(self) -> str:
        return f"Verifications {self.pk}"


class PoolScore(models.Model):
    """A verifier's votes on a solution, without their texts, so that a million can be ranked at once."""

    verifier = models.ForeignKey(Verifier, models.CASCADE, related_name="pool_scores", db_index=False)
    solution = models.ForeignKey(Solution, models.CASCADE, related_name="pool_scores")
    verdicts = ArrayField(models.SmallIntegerField(null=True))
    consistency = models.FloatField(null=True, help_text="Null when under half of the outputs parsed.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["verifier", "solution"], name="one_score_a_solution")]

    def __str__(self) -> str:
        return f"Score {self.pk}"


class Chunk(models.Model):
    """A block of candidates that still needs votes. The job or one of its helpers takes it."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="chunks")
    solution_ids = ArrayField(models.BigIntegerField())
    taken_by = models.ForeignKey(Job, models.CASCADE, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Chunk {self.pk}"


class Evaluation(models.Model):
    """A verifier measured on a split's labels as they then stood. The newest is the one that counts."""

    verifier = models.ForeignKey(Verifier, models.CASCADE, related_name="evaluations")
    job = models.ForeignKey(Job, models.CASCADE, related_name="evaluations")
    split = models.CharField(choices=Split)
    with_reference = models.BooleanField()
    report = models.JSONField(help_text="As `misstep evaluate --json` prints it.")
    solution_ids = ArrayField(models.BigIntegerField())
    labels = ArrayField(models.SmallIntegerField())
    predictions = ArrayField(models.SmallIntegerField(null=True))
    created_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return f"{self.verifier} on {self.split}"


class Finding(models.Model):
    """A solution that an audit flagged, or could not verify."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="findings", db_index=False)
    solution = models.ForeignKey(Solution, models.CASCADE, related_name="+")
    flagged = models.BooleanField()
    step = models.SmallIntegerField(null=True)
    reason = models.TextField()
    checked = models.BooleanField(default=False, help_text="In the random sample that experts check.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "solution"], name="one_finding_a_solution")]

    def __str__(self) -> str:
        return f"Finding {self.pk}"
