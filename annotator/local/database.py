"""A database that is ready for a command, whether private or named by DATABASE_URL."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connections

from annotator.local.postgres import Cluster


@contextmanager
def database() -> Iterator[None]:
    if not settings.PRIVATE_DATABASE:
        yield
        return
    with Cluster(settings.HOME).attached(on_start=migrate):
        try:
            yield
        finally:
            connections.close_all()


def migrate() -> None:
    call_command("migrate", verbosity=0, skip_checks=True)
