from django.contrib.auth.models import User
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from annotator.models.labeling import LabelingSettings


class Role(models.TextChoices):
    """In rising order: each role may do all that the ones before it may."""

    EXPERT = "expert"
    REVIEWER = "reviewer"
    ADMIN = "admin"

    def covers(self, other: "Role") -> bool:
        return Role.values.index(self) >= Role.values.index(other)


class Project(LabelingSettings):
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=200)
    guidelines = models.TextField(blank=True)
    guidelines_version = models.PositiveIntegerField(default=0)
    validation_share = models.FloatField(default=0.05)
    bench_share = models.FloatField(default=0.10)
    round_settings = models.JSONField(default=dict, help_text="What a new round's settings start from.")
    current_verifier = models.ForeignKey(
        "annotator.Verifier", models.PROTECT, null=True, blank=True, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class GuidelinesVersion(models.Model):
    """The text behind the version number that each annotation records."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="guidelines_versions")
    version = models.PositiveIntegerField()
    text = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "version"], name="one_text_a_version")]

    def __str__(self) -> str:
        return f"Guidelines, version {self.version}"


class Member(models.Model):
    """A user's role in a project. A removed member stays as an inactive row, so their work stays too."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    role = models.CharField(choices=Role)
    pseudonym = models.CharField()
    active = models.BooleanField(default=True)
    paused = models.BooleanField(default=False)
    qualified = models.BooleanField(default=False)
    simulated = models.BooleanField(default=False)
    subjects = ArrayField(models.TextField(), default=list, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "user"], name="one_role_a_project"),
            models.UniqueConstraint(fields=["project", "pseudonym"], name="one_member_a_pseudonym"),
        ]

    def __str__(self) -> str:
        return self.user.username


class Token(models.Model):
    """An API token. Only its hash is stored."""

    class Scope(models.TextChoices):
        FULL = "full", "Everything that I may do"
        RELEASES = "releases", "Fetch releases only"

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, blank=True)
    scope = models.CharField(choices=Scope, default=Scope.FULL)
    digest = models.CharField(unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name or f"Token {self.pk}"


class Invitation(models.Model):
    """A one-time link into a project or, with no project, the link that creates the first site admin."""

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="invitations")
    role = models.CharField(choices=Role, default=Role.ADMIN)
    note = models.CharField(max_length=200, blank=True)
    digest = models.CharField(unique=True)
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(project__isnull=False) | Q(role=Role.ADMIN),
                name="site_invitation_is_for_an_admin",
            )
        ]

    def __str__(self) -> str:
        return self.note or f"Invitation {self.pk}"
