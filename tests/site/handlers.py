"""Jobs that real workers run in the tests. Each leaves its marks in a file."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from annotator.domain.errors import Refused


def mark(path, text):
    with Path(path).open("a") as file:
        print(text, file=file)


def count_once(run, marks):
    mark(marks, "ran")
    return {"counted": 1}


def count_to_100(run, marks):
    for number in range(run.job.checkpoint.get("done", 0), 100):
        if number == 40 and run.job.attempt == 1:
            mark(marks, f"pid {os.getpid()}")
            time.sleep(600)
        mark(marks, f"attempt {run.job.attempt}")
        run.save(done=number + 1)
        run.progress((number + 1) / 100)


def always_die(run):
    print("about to die")
    os.kill(os.getpid(), signal.SIGKILL)


def die_after_each_step(run):
    if run.job.attempt < 5:
        run.progress(run.job.attempt / 5)
        run.close()
        raise RuntimeError("one step further")


def wait_for_a_child(run, marks):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    mark(marks, f"{os.getpid()} {child.pid}")
    child.wait()


def refuse(run):
    raise Refused("The file is empty.")
