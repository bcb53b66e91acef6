"""A database that is ready for a command, whether private or named by DATABASE_URL."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.conf import settings
from django.core.management import call_command
from django.db import InterfaceError, OperationalError, ProgrammingError, connections
from psycopg.errors import UndefinedColumn, UndefinedTable

from annotator.local.postgres import Cluster
from learning.types import MisstepError


@contextmanager
def database() -> Iterator[None]:
    with Cluster(settings.HOME).attached(on_start=migrate) if settings.PRIVATE_DATABASE else nullcontext():
        try:
            yield
        except (OperationalError, InterfaceError) as error:
            raise MisstepError(f"The database is out of reach: {error}") from error
        except ProgrammingError as error:
            if isinstance(error.__cause__, UndefinedTable | UndefinedColumn):
                raise MisstepError("The database's tables are out of date. Run `misstep migrate`.") from error
            raise
        finally:
            connections.close_all()


def migrate() -> None:
    call_command("migrate", verbosity=0, skip_checks=True)
