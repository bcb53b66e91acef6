import json
import multiprocessing
import os
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

from learning.training import machine
from learning.training.machine import list_gpus, reserve_gpus
from learning.training.program import launch_command, run_program
from learning.training.runs import NoSignal
from learning.training.settings import Hardware, read_settings
from learning.training.trainers import weights_differ
from learning.types import MisstepError
from tests.learning.test_trainers import reinforced, supervised
from tests.programs import wait_for

TWO_RANKS = {"hardware": {"processes": 2}, "supervised": {"micro_batch": 16}}


@pytest.fixture(autouse=True)
def importable_rewards(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def test_two_ranks_refill_together_when_one_of_them_draws_only_flat_groups(tmp_path):
    kinds = ["right", "wrong"] * 3 + ["mixed"]
    run = replace(reinforced(tmp_path, kinds, dapo={"steps": 4}, **TWO_RANKS), keep_rollouts=True)
    events = []
    trained = run_program(run, events.append)

    assert [event.step for event in events] == [1, 2, 3, 4] and weights_differ(run.model, trained.model)
    assert 0 < events[0].metrics["kept_share"] < 0.25
    # Each generation takes at least six batches of four groups to find four mixed ones.
    assert len((tmp_path / "rollouts.jsonl").read_text().splitlines()) >= 2 * 6 * 4 * 8


def test_a_killed_program_takes_no_key_and_ends_with_its_parent_and_the_next_resumes(tmp_path):
    run = supervised(tmp_path, supervised={"steps": 40}, checkpoint_steps=2)
    run = replace(run, model=replace(run.model, endpoints=("http://gpu.invalid/v1",), api_key="SECRET"))
    checkpointed = tmp_path / "checkpoints" / "checkpoint-2"
    # Nothing reads this pipe, so the program stops at its second checkpoint until it is ended.
    (tmp_path / "checkpoints" / "checkpoint-4").mkdir(parents=True)
    os.mkfifo(blocker := tmp_path / "checkpoints" / "checkpoint-4" / "config.json")
    parent = multiprocessing.get_context("fork").Process(target=run_program, args=[run])
    parent.start()
    try:
        wait_for(lambda: (checkpointed / "whole").exists(), 240)
        (program,) = psutil.Process(parent.pid).children()
    finally:
        parent.kill()
        parent.join()
    wait_for(lambda: not program.is_running() or program.status() == psutil.STATUS_ZOMBIE)
    blocker.unlink(missing_ok=True)
    events = []

    assert run_program(run, events.append).steps == 40 and events[0].step > 2
    assert "SECRET" not in (tmp_path / "run.json").read_text()


def test_a_refusal_inside_the_program_reaches_its_caller(tmp_path):
    with pytest.raises(NoSignal, match="None of the 12 rows fits"):
        run_program(supervised(tmp_path, max_length=8))


@pytest.mark.parametrize("sharding", ["fsdp", "deepspeed"])
def test_accelerate_takes_the_command_that_shards_a_model(sharding, monkeypatch):
    from accelerate.commands.launch import launch_command_parser

    hardware = read_settings("paper", {"hardware": {"sharding": sharding}}).hardware
    parsed = launch_command_parser().parse_args([*launch_command(hardware)[4:], "folder"])
    assert getattr(parsed, f"use_{sharding}") and (parsed.num_processes, parsed.mixed_precision) == (
        32,
        "bf16",
    )
    assert (parsed.module, parsed.training_script) == (True, "learning.training.program")

    monkeypatch.setenv("MISSTEP_ACCELERATE_CONFIG", "hosts.yaml")
    assert launch_command_parser().parse_args(launch_command(hardware)[4:]).config_file == "hosts.yaml"


@pytest.fixture
def use_gpus(tmp_path, monkeypatch):
    """`use_gpus(0, 70000)` makes a stand-in for nvidia-smi report GPUs with so many MiB in use."""
    tool = tmp_path / "nvidia-smi"
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for name in ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "MISSTEP_GPUS"):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    monkeypatch.setattr(machine, "WAIT_SECONDS", 0)

    def report(*used):
        lines = [f"echo {json.dumps(f'{i}, GPU-{i}, 81559, {n}')}" for i, n in enumerate(used)]
        tool.write_text("\n".join(["#!/bin/sh", *lines]))
        tool.chmod(0o700)

    return report


def test_training_waits_visibly_for_the_gpus_on_its_list(use_gpus, tmp_path, monkeypatch):
    monkeypatch.setenv("MISSTEP_GPUS", "1, GPU-2")
    use_gpus(0, 70000, 0)
    told = []

    with reserve_gpus(Hardware(processes=2), tmp_path, lambda why: (told.append(why), use_gpus(0, 0, 0))):
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "1,2"
    assert told == ["Waiting for GPUs: 1 of 2 free. Busy: 1"] and len(list_gpus()) == 2
    with (
        pytest.raises(MisstepError, match="need 3 GPUs"),
        reserve_gpus(Hardware(processes=3), tmp_path, print),
    ):
        pass


def test_a_gpu_that_another_job_holds_is_free_once_that_job_is_killed(use_gpus, tmp_path):
    use_gpus(0)
    context = multiprocessing.get_context("fork")
    holding, told = context.Event(), []

    def hold():
        with reserve_gpus(Hardware(), tmp_path, print):
            holding.set()
            context.Event().wait()

    other = context.Process(target=hold, daemon=True)
    other.start()
    holding.wait()
    with reserve_gpus(Hardware(), tmp_path, lambda why: (told.append(why), other.kill(), other.join())):
        assert len(told) == 1
