"""Whether this host can do its work. Each check uses the real thing, and says what to mend."""

import importlib.util
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import httpx
from django.conf import settings
from django.core import checks, mail
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.template.defaultfilters import filesizeformat
from msgspec import Struct

from annotator.domain.jobs.jobs import live_workers
from annotator.local import disk
from annotator.logs import redact
from annotator.models.bench import Release
from annotator.models.jobs import Job, Queue
from annotator.models.verifiers import LanguageModel
from annotator.storage import list_files

Status = Literal["ok", "warning", "failed"]
Notes = Iterator[tuple[Status, str]]
LOW_DISK_BYTES = 5 * 2**30
PATIENCE_SECONDS = 5
LIST_GPUS = (
    "import torch; print(*map(torch.cuda.get_device_name, range(torch.cuda.device_count())), sep=', ')"
)


class Finding(Struct):
    check: str
    status: Status
    detail: str


def examine() -> Iterator[Finding]:
    for name, check in CHECKS.items():
        try:
            yield from (Finding(name, status, redact(detail)) for status, detail in check())
        except Exception as error:
            yield Finding(name, "failed", redact(" ".join(str(error).split()) or repr(error)))


def _database() -> Notes:
    with connection.cursor() as cursor:
        names = ["server_version", "fsync", "synchronous_commit", "server_encoding"]
        cursor.execute("SELECT name, setting FROM pg_settings WHERE name = ANY(%s)", [names])
        found = dict(cursor.fetchall())
        cursor.execute("SELECT pg_database_size(current_database())")
        size = filesizeformat(cursor.fetchone()[0])
    yield "ok", f"PostgreSQL {found['server_version'].split()[0]}, {size}"
    if "off" in (found["fsync"], found["synchronous_commit"]):
        yield "failed", "fsync or synchronous_commit is off, so a crash can lose acknowledged answers."
    if found["server_encoding"] != "UTF8":
        yield "failed", f"Its encoding is {found['server_encoding']}. Create the database as UTF8."
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        yield "failed", "Its tables are out of date. Run `misstep migrate`."


def _broker() -> Notes:
    from annotator.celery import app

    with app.connection_for_write() as broker:
        broker.ensure_connection(max_retries=0)
        broker.default_channel.queue_declare(Queue.DEFAULT.value, durable=True, auto_delete=False)
    yield "ok", "built into the database" if broker.transport_cls == "pgmq" else settings.CELERY_BROKER_URL


def _workers() -> Notes:
    workers = list(live_workers())
    for queue in Queue:
        if serving := [worker.name for worker in workers if queue in worker.queues]:
            yield "ok", f"{queue}: {', '.join(serving)}"
            continue
        waiting = Job.objects.filter(queue=queue, state__in=[Job.State.QUEUED, Job.State.RUNNING]).count()
        advice = f"Start `misstep up` or `misstep worker --queues {queue}`."
        yield "failed" if waiting else "warning", f"{queue}: no worker, and {waiting} waiting. {advice}"


def _storage() -> Notes:
    name = default_storage.save(f"probe-{uuid.uuid4().hex}{disk.PARTIAL}", ContentFile(b"probe"))
    with default_storage.open(name) as probe:
        intact = probe.read() == b"probe"
    default_storage.delete(name)
    yield (
        ("ok", settings.FILES)
        if intact
        else ("failed", f"{settings.FILES} changed a file that it was given.")
    )
    named = [
        name for pair in LanguageModel.objects.values_list("weights", "adapter") for name in pair if name
    ]
    for folder in sorted({*named, *Release.objects.values_list("folder", flat=True)}):
        if not any(list_files(folder)):
            yield "failed", f"{folder} is missing. Is MISSTEP_FILES the same on every host?"


def _disk() -> Notes:
    free = shutil.disk_usage(settings.HOME).free
    status: Status = (
        "ok" if free > LOW_DISK_BYTES else "warning" if disk.has_room(settings.HOME) else "failed"
    )
    advice = "" if status == "ok" else ". `misstep prune` frees some."
    yield status, f"{filesizeformat(free)} free for {settings.HOME}{advice}"


def _gpu() -> Notes:
    if not importlib.util.find_spec("torch"):
        yield "ok", "The train extra is not installed, so this host reaches models through endpoints only."
        return
    listed = subprocess.run([sys.executable, "-c", LIST_GPUS], capture_output=True, text=True)
    if listed.returncode:
        yield "failed", f"torch does not load: {listed.stderr.strip().rpartition(chr(10))[2]}"
    elif gpus := listed.stdout.strip():
        yield "ok", f"{gpus}, scoring with {'vLLM' if importlib.util.find_spec('vllm') else 'transformers'}"
    elif shutil.which("nvidia-smi"):
        yield "warning", "This host has NVIDIA's driver, but torch sees no GPU. Is it a CPU build?"
    else:
        yield "warning", "torch sees no CUDA device, so only small models can run on this host."


def _endpoints() -> Notes:
    models = LanguageModel.objects.select_related("project").order_by("pk")
    # Trained versions share their parent's endpoints, so each is asked once.
    targets = {
        (url, model.api_key, model.source): model for model in models.reverse() for url in model.endpoints
    }
    with ThreadPoolExecutor(8) as pool:
        for model, (status, detail) in zip(targets.values(), pool.map(_ask_endpoint, targets), strict=True):
            yield status, f"{model.project.slug}/{model.name}: {detail}"
    if not targets:
        yield "ok", "none is registered"


def _ask_endpoint(target: tuple[str, str, str]) -> tuple[Status, str]:
    """httpx follows no redirect, so the key goes to its own address alone. No word of the reply is shown."""
    url, key, name = target
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        reply = httpx.get(f"{url}/models", headers=headers, timeout=PATIENCE_SECONDS)
        if reply.status_code != 200:
            return (
                "failed",
                f"{url} answers {reply.status_code} {httpx.codes.get_reason_phrase(reply.status_code)}.",
            )
        served = [model["id"] for model in reply.json()["data"]]
    except httpx.HTTPError as error:
        return "failed", f"{url} is out of reach ({type(error).__name__})."
    except (ValueError, LookupError, TypeError):
        return "failed", f"{url} does not answer as an OpenAI-compatible server."
    return ("ok", f"{url} serves {name}") if name in served else ("warning", f"{url} does not list {name}.")


def _email() -> Notes:
    if not settings.SENDS_EMAIL:
        yield "ok", "off: a site admin makes password links on the Users page"
    elif not settings.SITE_URL:
        yield "failed", "Emails hold links, so they need MISSTEP_URL."
    else:
        with mail.get_connection():
            yield "ok", f"{settings.EMAIL_HOST}:{settings.EMAIL_PORT}"


def _security() -> Notes:
    if not settings.SITE_URL:
        yield "ok", "The site answers to localhost alone."
    elif not settings.BEHIND_PROXY:
        yield "warning", "MISSTEP_URL is not https, so passwords and tokens travel in the clear."
    else:
        found = checks.run_checks(tags=["security"], include_deployment_checks=True)
        faults = [str(fault.msg) for fault in found if not fault.is_silenced()]
        yield ("failed", " ".join(faults)) if faults else ("ok", f"{settings.SITE_URL}, behind a TLS proxy")


CHECKS: dict[str, Callable[[], Notes]] = {
    "database": _database,
    "broker": _broker,
    "workers": _workers,
    "storage": _storage,
    "disk": _disk,
    "gpu": _gpu,
    "endpoints": _endpoints,
    "email": _email,
    "security": _security,
}
