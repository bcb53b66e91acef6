"""The compose file, and its services' own commands on real servers. No image is built."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from django.conf import settings
from django.db import connection

from tests import servers
from tests.programs import free_port, misstep, wait_for

ROOT = Path(__file__).parents[2]
SECRETS = ["POSTGRES_PASSWORD", "BROKER_PASSWORD", "MISSTEP_SECRET_KEY", "VLLM_API_KEY"]
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def compose(variables):
    command = [servers.find_program("docker-compose"), "--env-file", os.devnull, "--profile", "gpu"]
    return subprocess.run(
        [*command, "config", "--format", "json"], cwd=ROOT, env=variables, capture_output=True, text=True
    )


@pytest.fixture
def variables():
    return {name: secrets.token_hex(32) for name in SECRETS} | {"MISSTEP_PORT": str(free_port())}


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(variables, missing):
    refusal = compose(variables | {missing: ""})
    assert refusal.returncode and f"{missing} is missing a value" in refusal.stderr


def test_only_the_site_has_a_port_and_each_lasting_service_has_a_health_check(variables):
    services = json.loads(compose(variables).stdout)["services"]
    ports = [
        (name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])
    ]
    assert ports == [("web", "127.0.0.1")]
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["migrate"]
    assert {name for name, service in services.items() if "profiles" in service} == {"trainer", "vllm"}
    commands = str([service["command"] for service in services.values()])
    assert not any(variables[name] in commands for name in SECRETS)


@pytest.fixture
def empty_database(transactional_db):
    with connection.cursor() as cursor:
        cursor.execute("CREATE DATABASE deployed")
        yield f"postgres://misstep@{quote(settings.DATABASES['default']['HOST'], safe='')}/deployed"
        cursor.execute("DROP DATABASE deployed WITH (FORCE)")


def test_the_services_work_together_from_hosts_that_share_only_s3(variables, empty_database, tmp_path):
    config = json.loads(compose(variables).stdout)
    services, programs = config["services"], []
    with ExitStack() as stack:
        bucket = stack.enter_context(servers.s3(tmp_path))
        broker = stack.enter_context(servers.valkey(tmp_path, config["configs"]["valkey"]["content"]))

        def on_host(name):
            given = {key: value for key, value in services[name]["environment"].items() if value}
            here = {
                "PATH": PATH,
                "MISSTEP_HOME": str(tmp_path / name),
                "DATABASE_URL": empty_database,
                "CELERY_BROKER_URL": given["CELERY_BROKER_URL"].replace("broker:6379", f"127.0.0.1:{broker}"),
            }
            return given | bucket | here

        def is_healthy(name):
            check = services[name]["healthcheck"]["test"][1:]
            return subprocess.run(check, env=on_host(name), capture_output=True).returncode == 0

        subprocess.run(
            services["migrate"]["command"], env=on_host("migrate"), check=True, capture_output=True
        )
        assert not is_healthy("web") and not is_healthy("worker")
        for name in ("web", "worker", "trainer"):
            log = stack.enter_context((tmp_path / f"{name}.log").open("w"))
            programs.append(subprocess.Popen(services[name]["command"], env=on_host(name), stderr=log))
            stack.enter_context(programs[-1])
            stack.callback(programs[-1].terminate)
        token = misstep("token", "ada", "--admin", env=on_host("web")).stdout.split()[-1]
        wait_for(lambda: all(map(is_healthy, ("web", "worker", "trainer"))))

        site = f"http://127.0.0.1:{variables['MISSTEP_PORT']}/api/v1/"
        rest = stack.enter_context(
            httpx.Client(base_url=site, headers={"Authorization": f"Token {token}"}, timeout=60)
        )
        rest.post("projects/", json={"slug": "p"}).raise_for_status()
        record = json.dumps({"problem": "What is 1 + 1?", "steps": ["It is 3."], "label": 0})
        finish(
            rest, rest.post("projects/p/imports/", files={"file": record.encode()}, data={"split": "bench"})
        )
        finish(rest, rest.post("projects/p/releases/", json={"name": "v1", "include_imported": True}))
        assert rest.get("projects/p/releases/v1.jsonl").json()["steps"] == ["It is 3."]
        assert not list(tmp_path.glob("*/files"))

    assert [program.returncode for program in programs] == [0, 0, 0]
    logs = "".join(log.read_text() for log in tmp_path.glob("*.log"))
    lines = [json.loads(line) for line in logs.splitlines()]
    assert {"request", "job started", "job ended"} <= {line["message"] for line in lines}
    assert not any(secret in logs for secret in (token, *(variables[name] for name in SECRETS)))


def finish(rest, accepted):
    address = f"jobs/{accepted.raise_for_status().json()['id']}/"
    wait_for(lambda: rest.get(address).json()["state"] not in ("queued", "running"))
    assert rest.get(address).json()["state"] == "succeeded", rest.get(address).text


def test_djangos_deployment_check_is_clean_behind_a_tls_proxy(db):
    env = os.environ | {"MISSTEP_URL": "https://misstep.example.org"}
    del env["DJANGO_ALLOW_ASYNC_UNSAFE"]
    checked = misstep("check", "--deploy", "--fail-level", "WARNING", env=env)
    assert checked.returncode == 0, checked.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [("MISSTEP_SECRET_KEY", "short"), ("MISSTEP_URL", "example.org"), ("DATABASE_URL", "mysql://a:b@c/d")],
)
def test_a_bad_setting_is_named_without_a_traceback(name, value):
    refusal = misstep("doctor", env=os.environ | {name: value})
    assert refusal.returncode == 1 and refusal.stderr.startswith(f"misstep doctor: {name} ")
