"""Projects and their members."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils.text import slugify

from annotator.domain.errors import NotFound, Refused
from annotator.domain.labeling.cases import release_holds
from annotator.domain.people.audit_log import note_project
from annotator.models.people import GuidelinesVersion, Member, Project

LONGEST_GUIDELINES = 100_000
DEFAULT_GUIDELINES = """\
Read the steps in order, and name the **first** one that is wrong. Say briefly why.

- A step is wrong if its calculation, its logic or its reading of the problem is wrong.
- A guess that is used without proof is an error.
- A slip that the solution itself later corrects is no error.
- A gap that two or three sentences would mend is *tolerable*: mark it, and read on.
- The reference is there to help, and may itself be wrong.
"""


@transaction.atomic
def create_project(slug: str, name: str = "") -> Project:
    slug = slug or slugify(name)[:50]
    if not slug:
        raise Refused("Give a short name of Latin letters, digits and hyphens.", field="slug")
    project, created = Project.objects.get_or_create(slug=slug, defaults={"name": name or slug})
    if not created:
        raise Refused(f"There already is a project “{slug}”.", field="slug")
    set_guidelines(project, DEFAULT_GUIDELINES)
    return note_project(project)


def lock_project(project: Project) -> Project:
    """The project as it now is, locked until the transaction ends. Rows that point to it do not wait."""
    return Project.objects.select_for_update(no_key=True).get(pk=project.pk)


@transaction.atomic
def set_guidelines(project: Project, text: str) -> None:
    """Saving the same text again, with a browser's line ends, makes no new version."""
    current, text = lock_project(project), text.replace("\r\n", "\n").strip()
    if len(text) > LONGEST_GUIDELINES:
        raise Refused(f"Guidelines hold at most {LONGEST_GUIDELINES:,} characters.", field="guidelines")
    if text != current.guidelines:
        project.guidelines, project.guidelines_version = text, current.guidelines_version + 1
        project.save(update_fields=["guidelines", "guidelines_version"])
        GuidelinesVersion.objects.create(project=project, version=project.guidelines_version, text=text)


@transaction.atomic
def add_member(project: Project, user: User, role: str, *, simulated: bool = False) -> Member:
    """Also changes a member's role, and brings back one who was removed."""
    # Two people who join at once must not get one pseudonym.
    lock_project(project)
    pseudonym = f"{'simulated-' * simulated}expert-{project.members.count() + 1}"
    member, _ = project.members.update_or_create(
        user=user,
        defaults={"role": role, "active": True},
        create_defaults={"role": role, "pseudonym": pseudonym, "simulated": simulated},
    )
    return member


def list_members(project: Project, q: str = "", role: str = "") -> QuerySet[Member]:
    members = project.members.filter(active=True, user__username__icontains=q).select_related("user")
    return (members.filter(role=role) if role else members).order_by("pk")


def find_member(project: Project, username: str) -> Member:
    member = project.members.select_related("user").filter(user__username=username, active=True).first()
    if member is None:
        raise NotFound(f"{username} is no member of {project}.")
    return member


@transaction.atomic
def remove_member(member: Member) -> None:
    """Their answers stay, and still count."""
    member.active = False
    member.save(update_fields=["active"])
    release_holds(member)
