"""Celery's way into the supervisor."""

import threading
from typing import Any

from celery import signals

from annotator import supervisor
from annotator.celery import RUN_JOB, app
from annotator.domain.jobs import jobs


@app.task(name=RUN_JOB)
def run_job(job_id: int) -> None:
    supervisor.work_on(job_id)
    supervisor.standby.prepare()


@signals.worker_ready.connect
def start_sweeper(**_: Any) -> None:
    """In a thread of its own, so that it never waits behind a job."""
    queues = list(app.amqp.queues.consume_from)
    threading.Thread(target=supervisor.keep_sweeping, args=[queues], daemon=True).start()


@signals.worker_ready.connect
def stand_by(**_: Any) -> None:
    supervisor.standby.prepare()


@signals.worker_shutting_down.connect
def hand_jobs_back(**_: Any) -> None:
    supervisor.stopping.set()


@signals.worker_shutdown.connect
def sign_off(**_: Any) -> None:
    supervisor.standby.dismiss()
    jobs.forget_worker(supervisor.NAME)
