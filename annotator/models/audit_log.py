from django.db import models

from annotator.models.people import Project


class AuditEntry(models.Model):
    """One request or command that changed something. With no project, it changed an account."""

    class Door(models.TextChoices):
        PAGE = "page"
        REST = "rest", "REST"
        COMMAND = "command"

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="audit_entries")
    actor = models.CharField(help_text="A username or, for a command, the operating system's user.")
    door = models.CharField(choices=Door)
    action = models.CharField()
    details = models.JSONField(default=dict, help_text="What was named. Never a secret or an answer.")
    changes = models.JSONField(default=dict, help_text="The project's settings, each as [before, after].")
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.actor}: {self.action}"
