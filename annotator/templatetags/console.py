"""The navigation, and the filters that word the console's figures."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.db.models import Exists, OuterRef
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from annotator.domain.jobs.jobs import lacks_worker
from annotator.domain.rounds.progress import estimate_job, list_stages
from annotator.models.jobs import Job
from annotator.models.mirror import Critique
from annotator.models.people import Project, Role
from annotator.models.rounds import Round

register = template.Library()
for function in (lacks_worker, estimate_job, list_stages):
    register.filter(function)

SECTIONS = [
    ("", "project", "Overview", Role.ADMIN),
    ("Labelling", "workbench", "Workbench", Role.EXPERT),
    ("Labelling", "history", "My history", Role.EXPERT),
    ("Labelling", "comparisons", "Calibration", Role.EXPERT),
    ("Labelling", "critique-check", "Check critiques", Role.EXPERT),
    ("Labelling", "disputes", "Review", Role.REVIEWER),
    ("Labelling", "quality", "Quality", Role.ADMIN),
    ("Data", "imports", "Imports", Role.ADMIN),
    ("Data", "pool", "Pool", Role.ADMIN),
    ("Data", "traces", "Traces", Role.REVIEWER),
    ("Data", "releases", "Releases", Role.ADMIN),
    ("The loop", "rounds", "Rounds", Role.ADMIN),
    ("The loop", "learning", "Learning", Role.ADMIN),
    ("The loop", "verifiers", "Verifiers", Role.ADMIN),
    ("The loop", "verifying", "Verify", Role.ADMIN),
    ("The loop", "mirror", "Mirror", Role.ADMIN),
    ("Project", "jobs", "Jobs", Role.ADMIN),
    ("Project", "people", "People", Role.ADMIN),
    ("Project", "settings", "Settings", Role.ADMIN),
]
# Pages whose address is not under their section's.
SECTION_OF = dict.fromkeys(["new-verifier", "models", "training"], "verifiers")
JOB_TITLES = {
    "assess": "Assessment",
    "critique": "Critique synthesis",
    "decontaminate": "Decontamination",
    "evaluate": "Evaluation",
    "export-verifier": "Verifier export",
    "grade": "Grading",
    "practice": "Practice set-up",
    "rehearse": "Rehearsal",
    "sample": "Sampling",
    "summarize": "Summaries",
    "train": "Training run",
    "train-mirror": "Mirror training",
    "train-solver": "Solver training",
    "verify": "Playground",
}
NOTHING = "—"


@dataclass
class Section:
    group: str
    label: str
    url: str
    current: bool = False


@register.simple_tag(takes_context=True)
def sections(context: Any) -> list[Section]:
    """The parts of the project that this user may open, with the one that holds this page marked."""
    access, shown = context["access"], []
    unused = list_unused(access.project)
    for group, name, label, role in SECTIONS:
        if access.role.covers(role) and name not in unused:
            shown.append(Section(group, label, reverse(name, args=[access.project.slug])))
    path = context.request.path
    if section := SECTION_OF.get(context.request.resolver_match.url_name):
        path = reverse(section, args=[access.project.slug])
    # Every address starts with the overview's, which is in no group.
    around = [one for one in shown if (path.startswith(one.url) if one.group else path == one.url)]
    if around:
        max(around, key=lambda section: len(section.url)).current = True
    return shown


def list_unused(project: Project) -> list[str]:
    """Sections that most projects never need appear once there is something in them."""
    calibration = Round.objects.filter(project=OuterRef("pk"), strategy=Round.Strategy.CALIBRATION)
    critiques = Critique.objects.filter(set__project=OuterRef("pk"), sampled=True)
    used = Project.objects.values_list(Exists(calibration), Exists(critiques)).get(pk=project.pk)
    return [
        name for name, is_used in zip(["comparisons", "critique-check"], used, strict=True) if not is_used
    ]


@register.simple_tag(takes_context=True)
def turn_to(context: Any, number: int, key: str) -> str:
    """This address, at another page of the list that `key` counts."""
    query = context.request.GET.copy()
    query[key or "page"] = number
    return f"?{query.urlencode()}"


@register.filter
def counted(count: int, noun: str) -> str:
    return f"{count or 0:,} {noun}{'' if count == 1 else 's'}"


@register.filter
def percent(share: float | str | None) -> str:
    return f"{share:.1%}" if isinstance(share, int | float) else NOTHING


@register.filter
def figure(value: Any) -> str:
    """Any plain value as a reader would write it."""
    match value:
        case None | "" | []:
            return NOTHING
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case list() | tuple():
            return ", ".join(map(figure, value))
        case dict():
            return "; ".join(f"{words(name)}: {figure(own)}" for name, own in value.items()) or NOTHING
    return str(value)


@register.filter
def words(name: str) -> str:
    return name.replace("_", " ").replace("f1", "F1")


@register.filter
def compact(count: float | str | None) -> str:
    if not isinstance(count, int | float):
        return NOTHING
    size, unit = next((pair for pair in ((1e9, " B"), (1e6, " M")) if count >= pair[0]), (1, ""))
    return f"{count / size:,.{1 if unit else 0}f}{unit}"


@register.filter
def about(count: int | None) -> str:
    return NOTHING if count is None else f"≈ {compact(float(f'{count:.2g}'))}"


@register.filter
def roughly(seconds: float | str | None, longest: str = "days") -> str:
    """An estimate, no more exact than it deserves. Working time passes "h", since its days are not 24 hours."""
    if not isinstance(seconds, int | float):
        return NOTHING
    if seconds >= 48 * 3600 and longest == "days":
        return f"{seconds / 86400:,.0f} days"
    if seconds >= 3600:
        return f"{seconds / 3600:,.{0 if seconds >= 36000 else 1}f} h"
    return f"{seconds / 60:.0f} min" if seconds >= 90 else f"{seconds:.0f} s"


@register.filter
def ago(when: datetime | None) -> SafeString | str:
    if not when:
        return NOTHING
    local, short = timezone.localtime(when), naturaltime(when).split(",")[0].removesuffix(" ago")
    text = "just now" if short == "now" else f"{short} ago" if when < timezone.now() else short
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', local.isoformat(), f"{local:%d %b %Y, %H:%M:%S %Z}", text
    )


@register.filter
def job_title(kind: str) -> str:
    return JOB_TITLES.get(kind, kind.capitalize())


@register.filter
def took(job: Job) -> float | None:
    return (job.finished_at - job.started_at).total_seconds() if job.started_at and job.finished_at else None
