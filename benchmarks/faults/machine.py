"""A real `misstep up`, and the means to kill its parts."""

import ctypes
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import django
import psutil

from annotator.cli import DEPLOYMENT
from tests.programs import MISSTEP, free_port

PR_SET_CHILD_SUBREAPER = 36
SIGNS = {
    "web server": " annotator web ",
    "worker": " annotator worker ",
    "job program": " annotator perform ",
    "training process": " learning.training.program ",
    "postgresql": "postgres",
    "broker": "-server ",
}


class Machine:
    """The drill's own processes. `misstep up` restarts its parts, and this restarts the broker."""

    def __init__(self, scratch, home, broker=False, silence=10):
        for name in DEPLOYMENT:
            os.environ.pop(name, None)
        os.environ.update(
            MISSTEP_HOME=str(home), MISSTEP_JOB_SILENCE_SECONDS=str(silence), OMP_NUM_THREADS="1"
        )
        os.environ["DJANGO_SETTINGS_MODULE"] = "annotator.settings"
        # PostgreSQL detaches itself. As a subreaper, this process stays its ancestor all the same.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self.scratch, self.port, self.broker_port = scratch, free_port(), free_port()
        self.home = home
        self.url = f"http://127.0.0.1:{self.port}"
        self.broker = self.start_broker() if broker else None
        if self.broker:
            os.environ["CELERY_BROKER_URL"] = f"redis://127.0.0.1:{self.broker_port}/0"
        with (scratch / "up.log").open("w") as log:
            self.up = subprocess.Popen(
                [*MISSTEP, "up", f"--port={self.port}"], stdout=subprocess.PIPE, stderr=log
            )

    def attach(self):
        """Wait for the site, and let this process read its database."""
        assert self.up.stdout.readline(), (self.scratch / "up.log").read_text()
        django.setup()

    def start_broker(self):
        program = shutil.which("valkey-server") or shutil.which("redis-server") or sys.exit("Install Valkey.")
        options = ["--bind", "127.0.0.1", "--port", str(self.broker_port), "--save", ""]
        return subprocess.Popen([program, *options], cwd=self.scratch, stdout=subprocess.DEVNULL)

    def wait(self, seconds):
        deadline = time.monotonic() + seconds
        while True:
            time.sleep(min(0.2, seconds))
            assert self.up.poll() is None, "`misstep up` ended"
            if self.broker and self.broker.poll() is not None and random.random() < 0.1:
                self.broker = self.start_broker()
            for child in psutil.Process().children():
                if child.pid not in (self.up.pid, self.broker and self.broker.pid):
                    os.waitpid(child.pid, os.WNOHANG)
            if time.monotonic() > deadline:
                return

    def is_stepping(self):
        """Whether a training process has reported a step within the last second."""
        with suppress(FileNotFoundError):
            reports = [path.stat() for path in self.home.glob("work/*/*/events.jsonl")]
            return any(report.st_size and report.st_mtime > time.time() - 1 for report in reports)
        return False

    def kill(self, kind, draw):
        """One process of this kind, or its main process, or all at once. False if none is running."""
        found = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                is_postgres = process.name() == "postgres"
                if is_postgres == (kind == "postgresql") and SIGNS[kind] in " ".join(
                    [*process.cmdline(), ""]
                ):
                    found.append(process)
        if kind == "job program":
            # One that stands by for a job still reads its standard input, and killing it would test little.
            found = [process for process in found if _is_at_work(process)]
        if not found:
            return False
        eldest = min(found, key=psutil.Process.create_time)
        for process in draw.choice([[draw.choice(found)], [eldest], found]):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return True

    def close(self):
        self.up.terminate()
        self.up.communicate()
        if self.broker:
            self.broker.kill()
            self.broker.wait()


def _is_at_work(process):
    return Path(f"/proc/{process.pid}/fd/0").resolve() == Path(os.devnull)


@contextmanager
def scratch_folder():
    """It is left behind if the drill fails, for its database and its log."""
    folder = Path(tempfile.mkdtemp(prefix="misstep-drill-"))
    print(f"The site's log is {folder}/up.log", file=sys.stderr)
    yield folder
    shutil.rmtree(folder)
