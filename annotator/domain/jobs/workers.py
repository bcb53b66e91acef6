"""The health of the workers and their queues, as one project may see it."""

from datetime import datetime

from django.db.models import Count
from msgspec import Struct

from annotator.domain.jobs.jobs import live_workers
from annotator.models.jobs import Job, Queue
from annotator.models.people import Project

WORK = {
    Queue.DEFAULT: "Imports, releases and calls to endpoints",
    Queue.MODELS: "Models that run on the worker",
    Queue.TRAINING: "Training",
}


class LiveWorker(Struct, frozen=True):
    name: str
    heartbeat: datetime


class QueueHealth(Struct, frozen=True):
    """`running` and `queued` count this project's jobs. The workers serve every project."""

    queue: str
    work: str
    workers: list[LiveWorker]
    running: int
    queued: int


def check_queues(project: Project) -> list[QueueHealth]:
    workers = list(live_workers().order_by("name"))
    live = project.jobs.filter(state__in=[Job.State.RUNNING, Job.State.QUEUED])
    counts = {
        (queue, state): n for queue, state, n in live.values_list("queue", "state").annotate(n=Count("*"))
    }
    return [
        QueueHealth(
            queue.value,
            work,
            [LiveWorker(worker.name, worker.heartbeat) for worker in workers if queue in worker.queues],
            counts.get((queue, Job.State.RUNNING), 0),
            counts.get((queue, Job.State.QUEUED), 0),
        )
        for queue, work in WORK.items()
    ]
