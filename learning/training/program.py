"""Training as a program of its own, on one process or many. It reports through files in the run's folder."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from learning.sampling import silent
from learning.training.runs import Event, NoSignal, OnEvent, Trained, TrainingRun, find_result, write_whole
from learning.training.settings import Hardware
from learning.types import MisstepError, Model

POLL_SECONDS = 0.1
SHARDING = {
    "fsdp": "--use_fsdp --fsdp_version=2 --fsdp_auto_wrap_policy=TRANSFORMER_BASED_WRAP",
    "deepspeed": "--use_deepspeed --zero_stage=3 --zero3_save_16bit_model=true --gradient_clipping=1",
}


class Failure(msgspec.Struct):
    message: str
    no_signal: bool


def run_program(run: TrainingRun, on_event: OnEvent = silent) -> Trained:
    """As `trainers.train`, in a child program that gives all its memory back when it ends."""
    if trained := find_result(run):
        return trained
    folder = Path(run.folder)
    folder.mkdir(parents=True, exist_ok=True)
    # Training reads weights, so no endpoint's key needs to reach the disk.
    write_whole(
        folder / "run.json", msgspec.structs.replace(run, model=Model(run.model.name, run.model.adapter))
    )
    (folder / "failure.json").unlink(missing_ok=True)
    (folder / "events.jsonl").write_bytes(b"")
    with subprocess.Popen([*launch_command(run.settings.hardware), str(folder)]) as child:
        try:
            _relay_events(folder / "events.jsonl", child, on_event)
        finally:
            child.terminate()
    if trained := find_result(run):
        return trained
    if (folder / "failure.json").exists():
        failure = msgspec.json.decode((folder / "failure.json").read_bytes(), type=Failure)
        raise (NoSignal if failure.no_signal else MisstepError)(failure.message)
    cause = "was killed, perhaps for lack of memory" if child.returncode == -9 else "failed"
    raise ChildProcessError(f"The training program {cause} (status {child.returncode}).")


def launch_command(hardware: Hardware) -> list[str]:
    """MISSTEP_ACCELERATE_CONFIG names an operator's own file, which is how several hosts are reached."""
    python, program = [sys.executable, "-P", "-m"], ["--module", __name__]
    if hardware.sharding != "none":
        config = os.environ.get("MISSTEP_ACCELERATE_CONFIG")
        precision = f"--mixed_precision={'bf16' if hardware.bf16 else 'no'}"
        options = [f"--config_file={config}"] if config else [*SHARDING[hardware.sharding].split(), precision]
        return [
            *python,
            "accelerate.commands.launch",
            *options,
            f"--num_processes={hardware.processes}",
            *program,
        ]
    if hardware.processes > 1:
        meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        return [
            *python,
            "torch.distributed.run",
            f"--nproc-per-node={hardware.processes}",
            *meeting,
            *program,
        ]
    return [*python, __name__]


def _relay_events(path: Path, child: subprocess.Popen[bytes], on_event: OnEvent) -> None:
    pending, running = b"", True
    with path.open("rb") as file:
        while running:
            with suppress(subprocess.TimeoutExpired):
                child.wait(POLL_SECONDS)
            running = child.returncode is None
            *lines, pending = (pending + file.read()).split(b"\n")
            for line in lines:
                on_event(msgspec.json.decode(line, type=Event))


def _end_with_parent(parent: int) -> None:
    """torch's launcher gives each rank a session of its own, which a kill of the job's group would miss."""
    while os.getppid() == parent:
        time.sleep(POLL_SECONDS)
    os._exit(1)


def main(folder: Path) -> None:
    threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()
    from learning.training.trainers import train

    def report(event: Event) -> None:
        with (folder / "events.jsonl").open("ab") as file:
            file.write(msgspec.json.encode(event) + b"\n")

    try:
        train(msgspec.json.decode((folder / "run.json").read_bytes(), type=TrainingRun), report)
    except MisstepError as error:
        write_whole(folder / "failure.json", Failure(str(error), isinstance(error, NoSignal)))
        sys.exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
