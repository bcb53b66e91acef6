"""`misstep doctor` and `misstep prune`."""

import io
import json
import os
import uuid
from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from annotator.domain.jobs import jobs
from annotator.domain.operations import doctor
from annotator.domain.verifiers import verifier_exports, verifiers
from annotator.models.jobs import Job
from annotator.models.verifications import VerificationBatch
from learning.types import MisstepError
from tests.programs import free_port, misstep
from tests.scripted import mock_server

KEY = "sk-never-shown"


def check(name):
    return list(doctor.CHECKS[name]())


def statuses(name):
    return [status for status, _ in check(name)]


def test_doctor_passes_a_sound_site_and_names_a_broker_that_is_down_without_its_password(db):
    env = os.environ | {"CELERY_BROKER_URL": f"redis://:{KEY}@127.0.0.1:{free_port()}/0"}
    examined = misstep("doctor", "--json", env=env)
    findings = [json.loads(line) for line in examined.stdout.splitlines()]
    assert {finding["check"] for finding in findings} >= {
        "database",
        "workers",
        "storage",
        "gpu",
        "endpoints",
    }
    assert [finding["check"] for finding in findings if finding["status"] == "failed"] == ["broker"]
    assert examined.returncode == 1 and KEY not in examined.stdout + examined.stderr
    assert statuses("broker") == ["ok"]


def test_a_database_that_would_lose_answers_in_a_crash_fails(db):
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL synchronous_commit = off")
    assert statuses("database") == ["ok", "failed"]


def test_a_queue_with_no_worker_fails_only_once_a_job_waits_on_it(project):
    jobs.report_worker("host:1", ["default"])
    Job.objects.create(project=project, kind="test", queue="training")
    assert statuses("workers") == ["ok", "warning", "failed"]


def test_weights_that_this_host_cannot_see_fail(project):
    project.language_models.create(name="trained", source="base", weights="weights/elsewhere")
    assert statuses("storage") == ["ok", "failed"]


def test_each_endpoint_is_asked_and_no_key_is_shown(project):
    with mock_server(None, key=KEY) as server:
        verifiers.register_model(project, "served", "scripted", [server.url], KEY)
        verifiers.register_model(project, "misnamed", "other", [server.url], KEY)
        verifiers.register_model(project, "down", "scripted", [f"http://127.0.0.1:{free_port()}/v1"], KEY)
        found = {
            detail.partition(":")[0]: status for status, detail in check("endpoints") if KEY not in detail
        }
    assert found == {"algebra/served": "ok", "algebra/misnamed": "warning", "algebra/down": "failed"}


def test_prune_takes_what_is_old_or_spent_and_nothing_that_may_be_needed(project, settings, tmp_path):
    settings.WORK = tmp_path
    now = timezone.now()
    old = now - timedelta(days=31)
    model = project.language_models.create(name="m", source="m")
    verifier = project.verifiers.create(name="v", model=model)
    for when in (old, now):
        texts = {"texts": ["text"], "finishes": ["stop"], "tokens": [1]}
        VerificationBatch.objects.create(
            verifier=verifier, key=uuid.uuid4(), first=0, created_at=when, **texts
        )
    ends = [("succeeded", now), ("failed", old), ("failed", now), ("paused", old), ("running", None)]
    folders = [
        tmp_path / f"job-{project.jobs.create(state=state, finished_at=end).pk}" for state, end in ends
    ]
    for folder in folders:
        folder.mkdir()
        (folder / "checkpoint").write_bytes(b"x" * 100)
    uploads = [
        default_storage.save(f"uploads/{name}", ContentFile(b"")) for name in ("stray", "waiting", "arriving")
    ]
    project.uploads.create(file=uploads[1])
    uploads += [default_storage.save(f"releases/{name}/bench.jsonl", ContentFile(b"")) for name in "ab"]
    frozen = {"checksums": {}, "facts": {}, "solution_ids": [], "labels": []}
    project.releases.create(job=project.jobs.create(), folder="releases/a", **frozen)
    for name in uploads[:2] + uploads[3:]:
        os.utime(default_storage.path(name), (old.timestamp(),) * 2)

    call_command("prune", "--days", "30", "--dry-run", stdout=(printed := io.StringIO()))
    assert "200\xa0bytes" in printed.getvalue()
    assert VerificationBatch.objects.count() == 2 and all(folder.exists() for folder in folders)
    call_command("prune", "--days", "30", stdout=io.StringIO())
    assert VerificationBatch.objects.get().created_at == now
    assert [folder.exists() for folder in folders] == [False, False, True, True, True]
    assert list(map(default_storage.exists, uploads)) == [False, True, True, True, False]
    with pytest.raises(MisstepError, match="--days"):
        call_command("prune", "--days", "-1")


def test_prune_takes_an_old_export_of_a_verifier_which_is_then_no_longer_offered(project, cast, rest):
    now, client = timezone.now(), rest(cast.admin)
    old = now - timedelta(days=31)
    ends = {"old": [old], "recent": [old, now], "running-again": [old, None]}
    weights = []
    for name, times in ends.items():
        folder = verifier_exports.stored_folder(verifiers.add_verifier(project, name, "Qwen/Qwen3-8B"))
        default_storage.save(f"{folder}/README.md", ContentFile(b"A card."))
        weights.append(default_storage.save(f"{folder}/model.safetensors", ContentFile(b"Weights.")))
        for end in times:
            ending = {"state": "succeeded" if end else "running", "finished_at": end}
            project.jobs.create(kind=verifier_exports.KIND, params={"name": name}, **ending)
    address = "/api/v1/projects/algebra/verifiers/old/export/"
    assert client.get(address).status_code == 200

    call_command("prune", "--days", "30", stdout=io.StringIO())
    assert list(map(default_storage.exists, weights)) == [False, True, True]
    assert client.get(address).status_code == 404
