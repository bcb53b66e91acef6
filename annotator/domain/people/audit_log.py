"""Who changed what. A door runs inside `recording`, and gets an entry if it committed any write."""

import getpass
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date
from functools import partial
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotator.domain.people.audit_phrases import phrase_action
from annotator.models.audit_log import AuditEntry
from annotator.models.people import Project
from learning.records import make_storable

SHOWN = {
    *("slug", "id", "pk", "number", "name", "username", "role", "scope", "subjects", "events", "action"),
    *("budget", "strategy", "purpose", "train", "preset", "summarizer", "token_cap", "chain_budget", "pilot"),
    *("kind", "model", "verifier", "split", "labels", "samples", "gold", "with_reference", "file"),
}
"""The only fields whose values are kept. A field that is added later is private until it is named here."""

LONGEST_VALUE = 200
WRITE = re.compile(r'\b(?:INSERT INTO|UPDATE|DELETE FROM)\s+"?(annotator_\w+|auth_user)\b')


class Recording:
    def __init__(self) -> None:
        self.began = timezone.now()
        self.project_id: int | None = None
        self.settings: dict[str, Any] = {}
        self.tables: set[str] = set()

    def __call__(self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any) -> Any:
        result = execute(sql, params, many, context)
        if context["cursor"].rowcount and (tables := WRITE.findall(str(sql))):
            # A write that is rolled back, as a refused one is, changed nothing.
            transaction.on_commit(partial(self.tables.update, tables))
        return result

    def keep(self, actor: str, door: AuditEntry.Door, words: str, given: Mapping[str, Any]) -> None:
        changes = {}
        if self.project_id and Project._meta.db_table in self.tables:
            now = _read_settings(Project.objects.get(pk=self.project_id))
            changes = {name: [old, now[name]] for name, old in self.settings.items() if old != now[name]}
            if ids := changes.pop("current_verifier_id", None):
                names = Project(pk=self.project_id).verifiers.in_bulk(filter(None, ids))
                changes["current_verifier"] = [key and names[key].name for key in ids]
        details = {name: _shorten(value) for name, value in given.items() if name in SHOWN - set(changes)}
        AuditEntry.objects.create(
            project_id=self.project_id,
            actor=actor,
            door=door,
            action=phrase_action(words, given),
            details={name: value for name, value in details.items() if value},
            changes=changes,
            at=self.began,
        )


_current: ContextVar[Recording | None] = ContextVar("recording", default=None)


@contextmanager
def recording() -> Iterator[Recording]:
    token = _current.set(record := Recording())
    try:
        with connection.execute_wrapper(record):
            yield record
    finally:
        _current.reset(token)


@contextmanager
def recording_command(name: str, options: Mapping[str, Any]) -> Iterator[None]:
    """A command that launches a round and is interrupted while it waits has still launched one."""
    with recording() as record:
        try:
            yield
        finally:
            if record.tables:
                words = " ".join(filter(None, [name, options.get("action")]))
                record.keep(getpass.getuser(), AuditEntry.Door.COMMAND, words, {**options, "action": ""})


def note_project(project: Project) -> Project:
    """Say whose log the present request or command belongs in, before it changes that project."""
    record = _current.get()
    if record and record.project_id is None:
        record.project_id, record.settings = project.pk, _read_settings(project)
    return project


def _read_settings(project: Project) -> dict[str, Any]:
    """The guidelines' version stands for their text, which has a history of its own."""
    names = {field.attname for field in Project._meta.concrete_fields} - {"guidelines", "created_at"}
    return {name: getattr(project, name) for name in sorted(names)}


def _shorten(value: Any) -> str:
    values = value if isinstance(value, list) else [value]
    # A nested value may hold fields that are not to be shown.
    plain = (str(item) for item in values if item is not None and not isinstance(item, dict | list))
    return make_storable(", ".join(plain)[:LONGEST_VALUE])


def list_entries(
    project: Project | None, actor: str = "", action: str = "", since: date | None = None
) -> QuerySet[AuditEntry]:
    """A project's entries or, with no project, the whole site's."""
    entries = project.audit_entries.all() if project else AuditEntry.objects.select_related("project")
    filters = {"actor": actor, "action__icontains": action, "at__date__gte": since}
    return entries.filter(**{name: value for name, value in filters.items() if value}).order_by("-pk")
