"""The `misstep` command. It loads Django, and starts the database, only for the commands that need them."""

import ast
import errno
import importlib
import os
import signal
import sys
from contextlib import nullcontext
from pathlib import Path

from annotator.local import disk
from annotator.local.home import data_folder
from learning.types import MisstepError

COMMANDS = Path(__file__).parent / "management" / "commands"
FILE_COMMANDS = {"evaluate", "audit", "vote", "simulate"}
DEPLOYMENT = ["DATABASE_URL", "CELERY_BROKER_URL"]
DEPLOYMENT += [f"MISSTEP_{name}" for name in ("URL", "SECRET_KEY", "FILES", "EMAIL_URL")]


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("-h", "--help", "help") and not arguments:
        print(_overview())
        return
    # As an interrupt, so that whatever a command has started is stopped on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _run(name, ["misstep", name, *arguments])
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if disk.is_full_disk(error):
            print(f"misstep {name}: {disk.FULL}", file=sys.stderr)
            sys.exit(errno.ENOSPC)
        if isinstance(error, MisstepError | PermissionError):
            sys.exit(f"misstep {name}: {error}")
        raise


def _run(name: str, argv: list[str]) -> None:
    if name in FILE_COMMANDS:
        importlib.import_module(f"annotator.management.commands.{name}").Command().run_from_argv(argv)
        return
    if name == "demo":
        _enter_demo_folder()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "annotator.settings")

    import django
    from django.core.management import execute_from_command_line, get_commands

    from annotator.local.database import database

    django.setup()
    asks_for_help = name not in get_commands() or not {"-h", "--help"}.isdisjoint(argv)
    with nullcontext() if asks_for_help else database():
        execute_from_command_line(argv)


def _enter_demo_folder() -> None:
    """The demo's accounts and synthetic data never touch a real database."""
    os.environ["MISSTEP_HOME"] = str(data_folder() / "demo")
    # On so small a model, threads cost more than they give.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    for variable in DEPLOYMENT:
        os.environ.pop(variable, None)


def _overview() -> str:
    lines = ["usage: misstep COMMAND [--help]", ""]
    for path in sorted(COMMANDS.glob("[!_]*.py")):
        summary = ast.get_docstring(ast.parse(path.read_bytes())) or ""
        lines.append(f"  {path.stem:<15}{summary.partition(chr(10))[0]}")
    return "\n".join([*lines, "", "Django's own commands, such as migrate and changepassword, work too."])
