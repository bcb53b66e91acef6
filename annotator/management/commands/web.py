"""Run the web server alone."""

import gc
import os
import signal
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.db import connections
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication

from annotator.local import lifeline
from annotator.management.base import MisstepCommand


class Server(BaseApplication):
    def __init__(self, **options: Any) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from annotator.wsgi import application

        # Import every view before the fork, so that no visitor waits for it.
        get_resolver().check()
        # Or each full collection would walk all that was imported, while a request waits.
        gc.freeze()
        return application


class Command(MisstepCommand):
    audited = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default=os.environ.get("MISSTEP_HOST", "127.0.0.1"))
        parser.add_argument("--port", type=int, default=settings.PORT)
        parser.add_argument("--processes", type=int, default=os.environ.get("MISSTEP_WEB_PROCESSES", "2"))

    def handle(self, *, host: str, port: int, processes: int, **_: Any) -> None:
        lifeline.end_with_parent(signal.SIGTERM)
        connections.close_all()
        master = os.getpid()
        try:
            Server(
                bind=f"{host}:{port}",
                workers=processes,
                worker_class="gthread",
                threads=8,
                preload_app=True,
                graceful_timeout=5,
                loglevel="warning",
                # A proxy keeps its connections for longer than gunicorn's two seconds.
                keepalive=75,
                control_socket_disable=True,
            ).run()
        except SystemExit as ending:
            if os.getpid() != master:
                # A forked worker must not unwind into its master's hold on the database.
                os._exit(bool(ending.code))
            raise
