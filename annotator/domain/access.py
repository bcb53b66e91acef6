"""Who may reach what. To anyone outside a project, it does not exist."""

from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import QuerySet

from annotator.domain.errors import Forbidden, NotFound
from annotator.domain.lookups import Lookup
from annotator.domain.people.audit_log import note_project
from annotator.models.jobs import Job
from annotator.models.people import Member, Project, Role

MEMBER = Lookup(Member, "project", "own.user_id = %s AND other.slug = %s AND own.active")


@dataclass(frozen=True)
class Access:
    """One user's standing in one project. A site admin is an admin even where they are no member."""

    user: User
    project: Project
    role: Role
    membership: Member | None

    @property
    def member(self) -> Member:
        """The membership that labels and decisions are recorded under."""
        if self.membership is None:
            raise Forbidden("Only members label and review. Add yourself on the project's People page.")
        return self.membership

    @property
    def is_admin(self) -> bool:
        return self.role.covers(Role.ADMIN)


def access_project(user: User, slug: str, role: Role) -> Access:
    member = MEMBER.find(user.pk, slug)
    if member:
        member.user = user
        note_project(member.project)
    if user.is_superuser:
        return Access(user, member.project if member else find_project(slug), Role.ADMIN, member)
    if member is None:
        raise NotFound(f"There is no project “{slug}”.")
    if not Role(member.role).covers(role):
        raise Forbidden(f"This needs the {role} role in {member.project}.")
    return Access(user, member.project, Role(member.role), member)


def access_job(user: User, job_id: int) -> Job:
    job = Job.objects.select_related("project").filter(pk=job_id, project__in=visible_projects(user)).first()
    if job is None:
        raise NotFound(f"There is no job {job_id}.")
    access_project(user, job.project.slug, Role.ADMIN)
    return job


def require_site_admin(user: User, action: str) -> None:
    if not user.is_superuser:
        raise Forbidden(f"Only a site admin can {action}.")


def visible_projects(user: User) -> QuerySet[Project]:
    if user.is_superuser:
        return Project.objects.all()
    return Project.objects.filter(members__user=user, members__active=True)


def find_project(slug: str) -> Project:
    """With no access check: for commands, whose user owns the data folder."""
    project = Project.objects.filter(slug=slug).first()
    if project is None:
        raise NotFound(f"There is no project “{slug}”.")
    return note_project(project)
