"""Cases, the experts' work on them, and the labels that result.

Triggers in migration 0002 keep a case's `taken` and `seen_by` in step with its assignments, refuse a fourth
seat, check every index against the solution's steps, and keep each label's `split`.
"""

from datetime import datetime, timedelta

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Now
from django.utils import timezone

from learning.agreement import SEATS
from learning.types import CORRECT

GOLD_ORDER = F("solution") * 2_654_435_761 % 2**32
"""A fixed shuffle, since files often list all their faulty solutions first."""

SHARE = [MinValueValidator(0.0), MaxValueValidator(1.0)]


class LabelingSettings(models.Model):
    """A project's rules for labelling. They are columns of the project, so a claim needs no query for them."""

    hold_minutes = models.PositiveSmallIntegerField(
        default=30,
        validators=[MinValueValidator(2), MaxValueValidator(1440)],
        help_text="How long a case stays with an expert after their page was last open.",
    )
    skip_third_expert = models.BooleanField(
        default=False,
        help_text="Settle a case when the first two experts name the same wrong step. No third vote could "
        "change that label.",
    )
    gold_rate = models.FloatField(
        default=0.05, validators=SHARE, help_text="The share of claims that get a hidden gold case, 0 to 1."
    )
    gold_bar = models.FloatField(
        default=0.7, validators=SHARE, help_text="The gold accuracy that an expert should reach, 0 to 1."
    )
    qualification_cases = models.PositiveSmallIntegerField(
        default=0,
        validators=[MaxValueValidator(200)],
        help_text="How many gold cases, with feedback, an expert must pass before real work. 0 for none.",
    )

    class Meta:
        abstract = True

    def hold_until(self) -> datetime:
        return timezone.now() + timedelta(minutes=self.hold_minutes)


class Kind(models.TextChoices):
    """What an assignment is for. Only seats count in the agreement rule."""

    SEAT = "seat"
    ADVICE = "advice"
    CALIBRATION = "calibration"
    GOLD = "gold"
    QUALIFICATION = "qualification"


class Case(models.Model):
    """A solution put before experts in a round, or before a reviewer because its imported labels differ."""

    class Reason(models.TextChoices):
        UNCERTAIN = "uncertain"
        CONFIDENT = "confident"
        RANDOM = "random"
        IMPORTED = "imported"

    class State(models.TextChoices):
        OPEN = "open"
        AGREED = "agreed"
        DISPUTED = "disputed"
        FLAGGED = "flagged"  # Two experts reported it broken.
        COMPARED = "compared"  # A calibration case that everyone has answered.
        ADJUDICATED = "adjudicated"
        EXCLUDED = "excluded"
        CLOSED = "closed"  # Its round ended first. A later round may take the solution and its answers.

    IN_REVIEW = (State.DISPUTED, State.FLAGGED, State.COMPARED)

    project = models.ForeignKey("annotator.Project", models.CASCADE, related_name="cases", db_index=False)
    round = models.ForeignKey("annotator.Round", models.CASCADE, null=True, related_name="cases")
    solution = models.ForeignKey("annotator.Solution", models.CASCADE, related_name="cases")
    reason = models.CharField(choices=Reason)
    consistency = models.FloatField(null=True)
    state = models.CharField(choices=State, default=State.OPEN, db_default=State.OPEN)
    subject = models.TextField(default="", db_default="")

    # The queue reads these four alone. A case is on offer, as `kind`, while taken < wanted.
    kind = models.CharField(choices=Kind, default=Kind.SEAT, db_default=Kind.SEAT)
    wanted = models.SmallIntegerField(default=SEATS, db_default=SEATS)
    taken = models.SmallIntegerField(db_default=0, editable=False)
    seen_by = ArrayField(models.BigIntegerField(), db_default=[], editable=False)

    votes = ArrayField(models.IntegerField(), default=list, db_default=[])  # Sorted, set when it settles.
    disputed = models.BooleanField(null=True)  # What the agreement rule found, whatever came after.
    reported = models.BooleanField(default=False, db_default=False)
    note = models.TextField(default="", db_default="")
    decided_by = models.ForeignKey("auth.User", models.PROTECT, null=True, related_name="+", db_index=False)
    settled_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["round", "solution"], name="case_once_a_round"),
            models.UniqueConstraint(fields=["solution"], condition=Q(state="open"), name="case_open_once"),
        ]
        indexes = [
            models.Index(
                fields=["project", "-taken", "id"], condition=Q(taken__lt=F("wanted")), name="case_queue"
            ),
            models.Index(
                fields=["project", "subject", "-taken", "id"],
                condition=Q(taken__lt=F("wanted")),
                name="case_queue_by_subject",
            ),
            models.Index(fields=["round", "id"], condition=Q(state="open"), name="case_open"),
            models.Index(
                fields=["project", "id"],
                condition=Q(state__in=["disputed", "flagged", "compared"]) | Q(reported=True),
                name="case_in_review",
            ),
        ]

    def __str__(self) -> str:
        return f"Case {self.pk}"


class Assignment(models.Model):
    """One expert's expiring hold on a solution. Gold and qualification holds have no case."""

    class State(models.TextChoices):
        HELD = "held"
        ANSWERED = "answered"
        EXPIRED = "expired"
        LATE = "late"  # Answered after the place had gone: kept and paid, never counted.
        LATER = "later"
        OUTSIDE = "outside"
        BROKEN = "broken"
        WITHDRAWN = "withdrawn"

    member = models.ForeignKey("annotator.Member", models.CASCADE, related_name="assignments", db_index=False)
    case = models.ForeignKey(Case, models.CASCADE, null=True, related_name="assignments", db_index=False)
    solution = models.ForeignKey("annotator.Solution", models.CASCADE, related_name="assignments")
    # Hidden gold can be revised for as long as this real case is open, or history would give it away.
    cover = models.ForeignKey(Case, models.SET_NULL, null=True, related_name="+", db_index=False)
    kind = models.CharField(choices=Kind, default=Kind.SEAT)
    state = models.CharField(choices=State, default=State.HELD)
    held_at = models.DateTimeField(db_default=Now())
    expires_at = models.DateTimeField(db_default=Now())
    postponed = models.BooleanField(default=False, db_default=False)
    draft = models.JSONField(null=True)
    note = models.TextField(default="", db_default="")

    # The latest annotation's index and the time over all revisions, so that figures need no third table.
    first_error = models.IntegerField(null=True)
    seconds = models.FloatField(default=0, db_default=0)
    answered_at = models.DateTimeField(null=True)

    step_count: int  # Its solution's, read along with the lock.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["case", "member"], name="assignment_one_a_person"),
            models.UniqueConstraint(fields=["member"], condition=Q(state="held"), name="assignment_one_held"),
            models.UniqueConstraint(
                fields=["member", "solution"], condition=Q(case=None), name="assignment_gold_once"
            ),
            models.CheckConstraint(
                condition=Q(case=None, kind__in=["gold", "qualification"])
                | Q(case__isnull=False, kind__in=["seat", "advice", "calibration"]),
                name="assignment_gold_has_no_case",
            ),
        ]
        indexes = [models.Index(fields=["member", "state", "answered_at"], name="assignment_history")]

    def __str__(self) -> str:
        return f"Assignment {self.pk}"


class AnnotationQuerySet(models.QuerySet):
    def counted(self) -> "AnnotationQuerySet":
        """The latest revision of each answer given on a case. Gold, late and withdrawn answers are left out."""
        return self.filter(current=True, assignment__state="answered", assignment__case__isnull=False)


class Annotation(models.Model):
    """One revision of an expert's answer."""

    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="annotations")
    first_error = models.IntegerField()
    explanation = models.TextField(default="", db_default="")
    tolerable = ArrayField(models.IntegerField(), default=list, db_default=[])
    seconds = models.FloatField(default=0, db_default=0)
    guidelines_version = models.PositiveIntegerField(default=0, db_default=0)
    current = models.BooleanField(default=True, db_default=True)
    created_at = models.DateTimeField(db_default=Now())

    objects = AnnotationQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["assignment"], condition=Q(current=True), name="annotation_one_current"
            ),
            models.CheckConstraint(
                condition=Q(first_error=CORRECT) | ~Q(explanation=""), name="annotation_explains_an_error"
            ),
        ]

    def __str__(self) -> str:
        return f"Annotation {self.pk}"


class Label(models.Model):
    """The accepted first error of a solution. A correction adds a row and clears the old one's `current`."""

    class Source(models.TextChoices):
        AGREED = "agreed"
        ADJUDICATED = "adjudicated"
        IMPORTED = "imported"

    project = models.ForeignKey("annotator.Project", models.CASCADE, related_name="labels")
    solution = models.ForeignKey("annotator.Solution", models.CASCADE, related_name="labels")
    case = models.ForeignKey(Case, models.CASCADE, null=True, related_name="labels")
    first_error = models.IntegerField()
    source = models.CharField(choices=Source)
    explanation = models.TextField(default="", db_default="")
    ambiguous = models.BooleanField(default=False, db_default=False)
    gold = models.BooleanField(default=False, db_default=False)
    current = models.BooleanField(default=True, db_default=True)
    # Its problem's, or null once its solution is retired, so that counting labels reads no other table.
    split = models.CharField(null=True, editable=False)  # noqa: DJ001
    author = models.ForeignKey("auth.User", models.PROTECT, null=True, related_name="+", db_index=False)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["solution"], condition=Q(current=True), name="label_one_current")
        ]
        indexes = [
            models.Index(F("project"), GOLD_ORDER, condition=Q(current=True, gold=True), name="label_gold")
        ]

    def __str__(self) -> str:
        return f"Label {self.pk}"


class Work(models.Model):
    """Time spent on anything but an annotation: declining, adjudicating, checking a summary."""

    project = models.ForeignKey("annotator.Project", models.CASCADE, related_name="+")
    user = models.ForeignKey("auth.User", models.PROTECT, related_name="+")
    kind = models.CharField()
    seconds = models.FloatField()
    created_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return f"Work {self.pk}"
