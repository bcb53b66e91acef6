"""The Celery application. Its one task carries a job's id and nothing else."""

from typing import Any

from celery import Celery
from django.conf import settings
from psycopg.conninfo import make_conninfo

from learning.types import MisstepError

RUN_JOB = "misstep.run_job"


def _pgmq_options() -> dict[str, Any]:
    """pgmq's client falls back to localhost:5432 for whatever it does not understand, so it is told in full."""
    database: dict[str, Any] = settings.DATABASES["default"]
    if options := database.get("OPTIONS"):
        raise MisstepError(
            f"The built-in broker would ignore {', '.join(options)} in DATABASE_URL. "
            "Set CELERY_BROKER_URL to a Redis or RabbitMQ server."
        )
    address = {
        "host": database["HOST"],
        "port": database["PORT"] or 5432,
        "dbname": database["NAME"],
        "user": database["USER"],
        "password": database["PASSWORD"] or None,
    }
    if "" in address.values() or any(" " in str(value) for value in address.values()):
        raise MisstepError(
            "The built-in broker needs DATABASE_URL to name its host and user, with no spaces."
        )
    return {
        "conn_string": make_conninfo(**address),
        "init_extension": False,
        "wait_time_seconds": 0,
        # Too short for a user to notice, and an idle worker still costs next to nothing.
        "polling_interval": 0.1,
        "pool_size": 2,
        "pool_timeout": 2,
    }


app = Celery("misstep", include=["annotator.tasks"], fixups=[])
app.conf.update(
    broker_url=settings.CELERY_BROKER_URL,
    broker_transport_options=_pgmq_options() if settings.CELERY_BROKER_URL.startswith("pgmq") else {},
    broker_connection_max_retries=None,
    # The sweeper sends a lost message again, so a request never waits for a broker that is down.
    task_publish_retry=False,
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    worker_prefetch_multiplier=1,
)
