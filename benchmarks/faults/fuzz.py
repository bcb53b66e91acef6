"""Schemathesis against the site's own OpenAPI description, on a project that holds one of everything.

    python -m venv /tmp/fuzzer && /tmp/fuzzer/bin/pip install schemathesis
    PATH=$PATH:/tmp/fuzzer/bin pytest -s benchmarks/faults/fuzz.py

No worker runs, and addresses are named last, so that the site never calls one that the fuzzer made up.
"""

import json
import os
import re
import subprocess

import httpx
import pytest

from annotator.domain.people import accounts, people
from tests.programs import free_port, started, wait_for
from tests.servers import find_program, listens
from tests.site.test_routes import TABLE, shape
from tests.site.world import build_world

pytest_plugins = ["tests.conftest"]
EXAMPLES = os.environ.get("EXAMPLES", "25")
# These can end the fuzzer's own access, or need a site admin.
LAST = r"/(members|webhooks)/|/(projects|models|verifiers|imports|audit-log)/$|/tokens/\{"


def pin_objects(paths, names):
    """A configuration that gives each path real objects, so that requests get past their 404."""
    listed = {shape(route): route.partition("?")[0] for route in TABLE}
    for path in paths:
        pairs = zip(*(re.findall(r"\{(\w+)}", route) for route in (path, listed[shape(path)])), strict=True)
        pinned = ", ".join(f'"path.{name}" = {json.dumps(names[ours])}' for name, ours in pairs)
        yield f'[[operations]]\ninclude-path = "{path}"\nparameters = {{ {pinned} }}\n'


@pytest.mark.timeout(0)
@pytest.mark.django_db(transaction=True)
def test_no_request_gets_a_server_error(project, cast, rest, run_jobs, tmp_path):
    port, failed = free_port(), []
    schema = f"http://127.0.0.1:{port}/api/v1/schema/?format=json"
    env = os.environ | {"HF_HUB_OFFLINE": "1"}
    with build_world(project, cast, rest, run_jobs) as names, started("web", "--port", port, env=env):
        people.add_member(project, cast.ann, "admin")
        wait_for(lambda: listens(port), 600)
        paths = httpx.get(schema, timeout=120, headers={"Accept": "application/json"}).json()["paths"]
        real, guessed = "".join(pin_objects(paths, names)), '[parameters]\nslug = "algebra"\n'
        passes = [
            (cast.ann, real, ["--exclude-path-regex", r"/members/|/tokens/\{"]),
            (
                cast.ann,
                guessed,
                ["--include-path-regex", r"^(?!.*/(members|tokens)/).*\{(?!slug)", "-n", "5"],
            ),
            (cast.root, guessed, ["--include-path-regex", LAST]),
        ]
        for user, config, options in passes:
            (tmp_path / "schemathesis.toml").write_text(config)
            command = [find_program("schemathesis"), "run", schema, "--checks=not_a_server_error", "--seed=0"]
            command += ["--phases=coverage,fuzzing", "-n", EXAMPLES, "--no-shrink", "--request-timeout=120"]
            command += ["--suppress-health-check=all", "--warnings=off", *options]
            command += ["-H", f"Authorization: Token {accounts.create_token(user)[1]}"]
            failed.append(subprocess.run(command, cwd=tmp_path).returncode)
    assert not any(failed)
