"""The host that trains: what it has, and the GPUs that training may use. Nothing here imports torch."""

import fcntl
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

import psutil
from msgspec import Struct

from learning.training.settings import Hardware
from learning.types import MisstepError

PACKAGES = ("torch", "trl", "peft", "vllm", "deepspeed")
BUSY_SHARE = 0.1
WAIT_SECONDS = 5.0
_reserved: list[str] = []


class Gpu(Struct, frozen=True):
    index: str
    uuid: str
    memory: int
    used: int


class Machine(Struct, frozen=True):
    """Sizes are in bytes. With `cluster`, an accelerate file reaches GPUs that this host cannot see."""

    gpus: list[Gpu]
    memory: int
    disk: int
    packages: list[str]
    cluster: bool = False


def describe_machine(folder: Path) -> Machine:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    return Machine(
        gpus=list_gpus(),
        memory=psutil.virtual_memory().total,
        disk=shutil.disk_usage(existing).free,
        packages=[name for name in PACKAGES if find_spec(name)],
        cluster=bool(os.environ.get("MISSTEP_ACCELERATE_CONFIG")),
    )


def list_gpus() -> list[Gpu]:
    """Those that MISSTEP_GPUS names by index or UUID. Without it, CUDA_VISIBLE_DEVICES decides, or else all."""
    query = ["nvidia-smi", "--query-gpu=index,uuid,memory.total,memory.used", "--format=csv,noheader,nounits"]
    try:
        table = subprocess.run(query, capture_output=True, text=True, check=True, timeout=20).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    rows = (line.split(", ") for line in table.splitlines())
    # A GPU that shares the host's memory reports no figures.
    gpus = [Gpu(*row[:2], *(int(n) << 20 if n.isdecimal() else 0 for n in row[2:])) for row in rows]  # type: ignore[arg-type]
    named = os.environ.get("MISSTEP_GPUS", os.environ.get("CUDA_VISIBLE_DEVICES"))
    allowed = (named or "").replace(" ", "").split(",")
    return [gpu for gpu in gpus if named is None or gpu.index in allowed or gpu.uuid in allowed]


@contextmanager
def reserve_gpus(hardware: Hardware, locks: Path, on_wait: Callable[[str], None]) -> Iterator[None]:
    """Wait for idle GPUs, and show this process and its children only those. Its end, or a kill, frees them."""
    gpus = [] if hardware.device == "cpu" else list_gpus()
    if _reserved or not gpus:
        yield
        return
    if hardware.processes > len(gpus) and not os.environ.get("MISSTEP_ACCELERATE_CONFIG"):
        raise MisstepError(f"These settings need {hardware.processes} GPUs, and {len(gpus)} may be used.")
    wanted = min(hardware.processes, len(gpus))
    locks.mkdir(parents=True, exist_ok=True)
    while True:
        # All or none, so that two jobs never each hold half of what they need.
        with ExitStack() as held:
            taken: list[Gpu] = []
            for gpu in list_gpus():
                if (
                    len(taken) < wanted
                    and gpu.used <= BUSY_SHARE * gpu.memory
                    and _lock(held, locks / gpu.uuid)
                ):
                    taken.append(gpu)
            if len(taken) == wanted:
                _reserved[:] = [gpu.index for gpu in taken]
                held.callback(_reserved.clear)
                os.environ.update(CUDA_DEVICE_ORDER="PCI_BUS_ID", CUDA_VISIBLE_DEVICES=",".join(_reserved))
                yield
                return
        busy = ", ".join(gpu.index for gpu in gpus if gpu.index not in {one.index for one in taken})
        on_wait(f"Waiting for GPUs: {len(taken)} of {wanted} free. Busy: {busy}")
        time.sleep(WAIT_SECONDS)


def _lock(held: ExitStack, path: Path) -> bool:
    try:
        fcntl.flock(held.enter_context(path.open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def find_folder(source: str) -> Path | None:
    """A model's files on this host: its own folder, or its download from the hub."""
    from huggingface_hub import try_to_load_from_cache

    if Path(source).is_absolute() or Path(source).is_dir():
        return Path(source) if Path(source).is_dir() else None
    config = try_to_load_from_cache(source, "config.json")
    return Path(config).parent if isinstance(config, str) else None
