"""`misstep up` on a data folder of its own."""

import os
import signal
import subprocess
import sys

import httpx
import pytest

from tests.programs import misstep, site, wait_for


@pytest.fixture
def env(tmp_path):
    # Long, with spaces, and under a folder that no other user may enter.
    tmp_path.chmod(0o700)
    return os.environ | {"MISSTEP_HOME": str(tmp_path / ("a long name " * 12).strip())}


def database_runs(env):
    return os.access(f"{env['MISSTEP_HOME']}/postgres/data/postmaster.pid", os.F_OK)


def answers(url):
    try:
        return httpx.get(f"{url}/healthz").status_code == 200
    except httpx.TransportError:
        return False


def test_up_serves_shares_its_database_survives_a_kill_and_stops_everything(env):
    with site(env=env) as (up, url):
        link = up.stdout.readline().split()[-1]
        assert "Create the first admin" in httpx.get(link).text
        token = misstep("token", "ada", "--admin", env=env).stdout.split()[-1]
        headers = {"Authorization": f"Token {token}"}
        assert (
            httpx.post(f"{url}/api/v1/projects/", json={"slug": "kept"}, headers=headers).status_code == 201
        )
        taken = misstep("up", "--port", url.rpartition(":")[2], env=env)
        assert taken.returncode == 1 and "--port" in taken.stderr
        up.kill()
        wait_for(lambda: not answers(url))
    with site(env=env) as (up, url):
        assert httpx.get(f"{url}/api/v1/projects/kept/", headers=headers).status_code == 200
        up.send_signal(signal.SIGINT)
        assert up.wait() == 0
        assert not answers(url)
    wait_for(lambda: not database_runs(env))


def test_neither_the_site_nor_a_worker_imports_torch():
    script = """
import sys, django
django.setup()
import annotator.urls, annotator.tasks, annotator.domain.rounds.stages
print({"torch", "transformers", "trl", "peft", "accelerate", "datasets", "tokenizers"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_help_lists_the_commands_and_touches_no_data_folder(env):
    assert "token" in misstep("--help", env=env).stdout
    assert not os.access(env["MISSTEP_HOME"], os.F_OK)
