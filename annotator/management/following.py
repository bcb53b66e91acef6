"""Commands that start a job wait for it here."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.conf import settings
from tqdm import tqdm

from annotator import supervisor
from annotator.domain.jobs import jobs
from annotator.models.jobs import Job
from learning.types import MisstepError


def follow(job: Job) -> dict[str, Any]:
    """Show a job's log and progress on stderr, and return its result. With no worker up, stand in for one."""
    with ThreadPoolExecutor(max_workers=1) as stand_in:
        try:
            _watch(job, stand_in)
        except KeyboardInterrupt:
            supervisor.stopping.set()
            print(f"{job} goes on when a worker is up. Cancel it on its page.", file=sys.stderr)
            raise
    if job.state == Job.State.PAUSED and job.error:
        raise MisstepError(f"{job.error} Resume {job} on its page.")
    if job.state != Job.State.SUCCEEDED:
        raise MisstepError(job.error or f"{job} was {job.state}.")
    return job.result or {}


def _watch(job: Job, stand_in: ThreadPoolExecutor) -> None:
    last_line, last_stage, offered_attempt, next_sweep = 0, "", None, 0.0
    layout = "{percentage:3.0f}% {bar:30} {elapsed} {desc}"
    with tqdm(total=1, bar_format=layout, leave=False, disable=None) as bar:
        while True:
            job.refresh_from_db()
            for line in job.lines.filter(pk__gt=last_line, data__isnull=True).order_by("pk"):
                bar.write(line.text, file=sys.stderr)
                last_line = line.pk
            if not job.live:
                return
            if time.monotonic() > next_sweep:
                jobs.sweep()
                next_sweep = time.monotonic() + settings.JOB_SILENCE_SECONDS / 6
            if offered_attempt != job.attempt and jobs.lacks_worker(job):
                offered_attempt = job.attempt
                stand_in.submit(supervisor.work_on, job.pk)
            # A log file gets no bar, and must still show a job that waits for its GPUs.
            if bar.disable and job.stage not in ("", last_stage):
                print(last_stage := job.stage, file=sys.stderr)
            bar.set_description_str(job.stage or job.state, refresh=False)
            bar.update(job.progress - bar.n)
            time.sleep(0.2)
