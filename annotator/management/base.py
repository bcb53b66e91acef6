"""What Misstep's commands share."""

import sys
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

from django.apps import apps
from django.core.management.base import BaseCommand, CommandParser


def between(low: float, high: float, kind: type = float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise ArgumentTypeError(f"{text} is not from {low:g} to {high:g}")
        return kind(text)

    return number


class MisstepCommand(BaseCommand):
    """A command whose help is its module's docstring, without Django's own options in the way."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        *(
            "--version",
            "--verbosity",
            "--settings",
            "--pythonpath",
            "--traceback",
            "--no-color",
            "--force-color",
        )
    }

    audited = True

    def execute(self, *args: Any, **options: Any) -> str | None:
        if not (self.audited and apps.ready):
            return super().execute(*args, **options)
        # Imported late, since the commands on files run without Django.
        from annotator.domain.people.audit_log import recording_command

        with recording_command(self.__module__.rpartition(".")[2], options):
            return super().execute(*args, **options)

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self.help = sys.modules[self.__module__].__doc__ or ""
        return super().create_parser(prog_name, subcommand, **kwargs)
