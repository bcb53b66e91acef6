"""What Misstep's commands share."""

import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandParser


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

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self.help = sys.modules[self.__module__].__doc__ or ""
        return super().create_parser(prog_name, subcommand, **kwargs)
