from dataclasses import dataclass
from typing import Any

from django import template
from django.urls import NoReverseMatch, reverse

from annotator.domain.jobs import lacks_worker
from annotator.models.people import Role

register = template.Library()
register.filter(lacks_worker)

SECTIONS = [
    ("", "project", "Overview", Role.ADMIN),
    ("Labelling", "workbench", "Workbench", Role.EXPERT),
    ("Labelling", "history", "My history", Role.EXPERT),
    ("Labelling", "critique-check", "Check critiques", Role.EXPERT),
    ("Labelling", "disputes", "Disputes", Role.REVIEWER),
    ("Labelling", "quality", "Quality", Role.ADMIN),
    ("Data", "imports", "Imports", Role.ADMIN),
    ("Data", "pool", "Pool", Role.ADMIN),
    ("Data", "traces", "Traces", Role.REVIEWER),
    ("Data", "releases", "Releases", Role.ADMIN),
    ("Learning", "rounds", "Rounds", Role.ADMIN),
    ("Learning", "verifiers", "Verifiers", Role.ADMIN),
    ("Learning", "verifying", "Verify", Role.ADMIN),
    ("Learning", "mirror", "Mirror", Role.ADMIN),
    ("Project", "jobs", "Jobs", Role.ADMIN),
    ("Project", "people", "People", Role.ADMIN),
    ("Project", "settings", "Settings", Role.ADMIN),
]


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
    for group, name, label, role in SECTIONS:
        if access.role.covers(role):
            try:
                shown.append(Section(group, label, reverse(name, args=[access.project.slug])))
            except NoReverseMatch:
                continue
    around = [section for section in shown if context.request.path.startswith(section.url)]
    if around:
        max(around, key=lambda section: len(section.url)).current = True
    return shown
