"""A job's program, started before there is a job. Loading it takes longer than a small job does."""

import os
import subprocess
import threading
from contextlib import suppress

from annotator.local import lifeline

Program = subprocess.Popen[bytes]


class Standby:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: Program | None = None
        self._dismissed = False

    def prepare(self) -> None:
        with self._lock:
            if not (self._waiting or self._dismissed):
                self._waiting = _spawn()

    def start(self, job_id: int, attempt: int) -> Program:
        with self._lock:
            program, self._waiting = self._waiting, None
        if program is None or program.poll() is not None:
            program = _spawn()
        assert program.stdin
        # If it has just died, its exit status will say so.
        with suppress(BrokenPipeError):
            os.write(program.stdin.fileno(), f"{job_id} {attempt}\n".encode())
        return program

    def dismiss(self) -> None:
        with self._lock:
            self._dismissed = True
            if self._waiting:
                lifeline.kill(self._waiting)


def _spawn() -> Program:
    return lifeline.spawn("perform", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
