"""The short form of the fault drill."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import find_program


@pytest.mark.skipif(sys.platform != "linux", reason="the drill finds its processes the Linux way")
@pytest.mark.parametrize("broker", ["built-in", "valkey"])
def test_killing_every_part_of_the_site_loses_and_doubles_nothing(broker):
    if broker == "valkey":
        find_program("valkey-server", "redis-server")
    command = [
        sys.executable,
        "-m",
        "benchmarks.faults.kills",
        "--short",
        "--patience=150",
        f"--broker={broker}",
    ]
    drill = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert drill.returncode == 0, drill.stdout + drill.stderr
    counted = json.loads(drill.stdout)
    assert counted["kills"].keys() >= {"web server", "worker", "job program", "postgresql"}
    assert counted["annotations acknowledged"] > 0 and counted["rounds"] > 1
