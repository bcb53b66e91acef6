"""Misstep's real programs, run on the tests' data folder."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager

MISSTEP = [sys.executable, "-m", "annotator"]


def misstep(*arguments, **options):
    return subprocess.run([*MISSTEP, *map(str, arguments)], capture_output=True, text=True, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.1)
    return value


@contextmanager
def started(*arguments, **options):
    with subprocess.Popen([*MISSTEP, *map(str, arguments)], text=True, **options) as program:
        try:
            yield program
        finally:
            program.terminate()


@contextmanager
def site(**options):
    """`misstep up`, with real workers. Yields the program and the site's address."""
    port = free_port()
    with started("up", "--port", port, stdout=subprocess.PIPE, **options) as program:
        assert f":{port}" in program.stdout.readline()
        yield program, f"http://127.0.0.1:{port}"
