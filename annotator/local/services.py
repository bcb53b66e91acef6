"""The web server and workers behind `misstep up`, each restarted if it dies."""

import logging
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection

from django.conf import settings
from django.db import connections

from annotator.local import lifeline
from annotator.local.database import migrate
from annotator.local.postgres import Cluster
from annotator.models.jobs import Worker
from learning.types import MisstepError

HOST = "127.0.0.1"
logger = logging.getLogger(__name__)


class Services:
    def __init__(self, port: int) -> None:
        self.port = port
        self.url = settings.SITE_URL or f"http://{HOST}:{port}"
        commands = [
            ("web", "--host", HOST, "--port", str(port)),
            ("worker", "--queues", "default", "--jobs", "4"),
            # One at a time: scoring and training take turns on this machine's GPUs.
            ("worker", "--queues", "models", "training"),
        ]
        self.children = {command: _spawn(command) for command in commands}

    def wait_until_healthy(self) -> None:
        while not (self._healthy() and self._workers_reported()):
            for command, child in self.children.items():
                if child.poll() is not None:
                    raise MisstepError(f"`misstep {' '.join(command)}` could not start. Its error is above.")
            time.sleep(0.05)

    def _healthy(self) -> bool:
        site = HTTPConnection(HOST, self.port, timeout=30)
        with suppress(OSError):
            site.request("GET", "/healthz")
            return site.getresponse().status == 200
        return False

    def _workers_reported(self) -> bool:
        workers = [child for command, child in self.children.items() if command[0] == "worker"]
        names = [f"{socket.gethostname()}:{child.pid}" for child in workers]
        return Worker.objects.filter(name__in=names).count() == len(names)

    def keep_alive(self) -> None:
        while True:
            time.sleep(2)
            if settings.PRIVATE_DATABASE:
                try:
                    Cluster(settings.HOME).revive()
                except MisstepError as error:
                    logger.warning("%s", error)
            for command, child in self.children.items():
                if child.poll() is not None:
                    logger.warning("`misstep %s` ended, and is started again.", " ".join(command))
                    lifeline.kill(child)
                    self.children[command] = _spawn(command)

    def stop(self) -> None:
        for child in self.children.values():
            child.terminate()
        for child in self.children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(10)
            lifeline.kill(child)


def _spawn(command: tuple[str, ...]) -> subprocess.Popen[bytes]:
    # Logs go to stderr. Standard output has only Celery's farewells.
    return lifeline.spawn(*command, stdout=subprocess.DEVNULL)


@contextmanager
def serving(port: int) -> Iterator[Services]:
    """Serve the site for the length of the block. An interrupt is the normal way out."""
    # A shell starts a background command with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    _require_free(port)
    migrate()
    services = Services(port)
    try:
        with suppress(KeyboardInterrupt):
            services.wait_until_healthy()
            yield services
    finally:
        # A second Ctrl-C must not leave half of it running.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        services.stop()
        connections.close_all()


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise MisstepError(f"Port {port} cannot be used ({error}). Choose another with --port.") from error
