"""One-time links that let a person in."""

import secrets
from datetime import timedelta

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotator.domain.errors import NotFound
from annotator.domain.people.accounts import digest
from annotator.domain.people.audit_log import note_project
from annotator.domain.people.people import add_member
from annotator.models.people import Invitation, Project, Role

LIFETIME = timedelta(days=7)
SPENT = "This link has been used, withdrawn or has expired. Ask for a new one."


def invite(project: Project | None, role: str, note: str = "") -> tuple[Invitation, str]:
    """The link's secret is returned this once, and cannot be recovered."""
    secret = secrets.token_urlsafe(24)
    invitation = Invitation.objects.create(
        project=project, role=role, note=note, digest=digest(secret), expires_at=timezone.now() + LIFETIME
    )
    return invitation, secret


def invite_first_admin() -> str | None:
    """A fresh link, for as long as no site admin can sign in. Earlier ones stop working."""
    Invitation.objects.filter(project=None).delete()
    admins = User.objects.filter(is_superuser=True, is_active=True)
    if admins.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX).exists():
        return None
    return invite(None, Role.ADMIN)[1]


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now())


def find_invitation(secret: str) -> Invitation:
    invitation = open_invitations().select_related("project").filter(digest=digest(secret)).first()
    if invitation is None:
        raise NotFound(SPENT)
    return invitation


@transaction.atomic
def accept_invitation(invitation: Invitation, user: User) -> None:
    """`user` may be unsaved, and is then created only if the link is still good."""
    # Of two who use one link at once, only one deletes it.
    deleted, _ = open_invitations().filter(pk=invitation.pk).delete()
    if not deleted:
        raise NotFound(SPENT)
    user.is_superuser |= invitation.project is None
    user.save()
    if invitation.project:
        member = note_project(invitation.project).members.filter(user=user, active=True).first()
        if not (member and Role(member.role).covers(Role(invitation.role))):
            add_member(invitation.project, user, invitation.role)


def withdraw_invitation(project: Project, invitation_id: int) -> None:
    deleted, _ = project.invitations.filter(pk=invitation_id).delete()
    if not deleted:
        raise NotFound(f"There is no invitation {invitation_id}.")
