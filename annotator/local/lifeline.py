"""Child programs that end with their parent, however it ends: they watch a pipe that only the parent holds."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

VARIABLE = "MISSTEP_LIFELINE"


def spawn(*arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Start a `misstep` command as the leader of a process group of its own."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "annotator", *arguments],
        stdin=subprocess.PIPE,
        env=os.environ | {VARIABLE: "1", "PYTHONUNBUFFERED": "1"},
        start_new_session=True,
        **options,
    )


def end_with_parent(signal_number: int) -> None:
    """In a spawned program: send this signal to its whole group once the parent is gone."""

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal_number)

    if os.environ.pop(VARIABLE, None):
        lifeline = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        threading.Thread(target=watch, daemon=True).start()


def kill(child: subprocess.Popen[bytes]) -> None:
    """End a spawned program and all that it started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
