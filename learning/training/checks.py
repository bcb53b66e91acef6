"""Whether a machine can train a model with given settings, told before anyone labels. No weights are loaded."""

import json
import math
from pathlib import Path

from safetensors import SafetensorError, safe_open

from learning.training.machine import Machine, find_folder
from learning.training.settings import Settings
from learning.types import MisstepError

GIB = 2**30
FULL_BYTES = 16
"""For each trained parameter: its fp32 weight, its gradient and Adam's two moments."""
CHECKPOINT_BYTES = 12
ADAPTER_SHARE_PER_RANK = 0.0005


def choose_preset(machine: Machine) -> str:
    return "one-gpu" if machine.gpus else "small"


def check_machine(settings: Settings, machine: Machine, parameters: int) -> None:
    """Refuse what cannot work. The sizes leave out activations, which only a rehearsal shows."""
    hardware = settings.hardware
    on_gpus = hardware.device != "cpu" and bool(machine.gpus)
    if hardware.device == "gpu" or on_gpus:
        needed = 1 if machine.cluster else hardware.processes
        if len(machine.gpus) < needed:
            raise MisstepError(
                f"These settings train on {hardware.processes} GPU{'s' * (hardware.processes > 1)}, and the "
                f"training host may use {len(machine.gpus)}. The preset small needs none."
            )
    packages = ["torch", "trl", "peft"]
    packages += ["vllm"] * (hardware.vllm and settings.dapo.steps > 0)
    packages += ["deepspeed"] * (hardware.sharding == "deepspeed")
    if missing := [name for name in packages if name not in machine.packages]:
        raise MisstepError(f"These settings need {', '.join(missing)}, which the training host lacks.")

    trained = parameters * (settings.lora_rank * ADAPTER_SHARE_PER_RANK or 1)
    frozen = parameters * (2 if on_gpus and hardware.bf16 else 4) if settings.lora_rank else 0
    memory = (frozen + trained * FULL_BYTES) / (1 if hardware.sharding == "none" else hardware.processes)
    room = min(gpu.memory or machine.memory for gpu in machine.gpus) if on_gpus else machine.memory
    if memory > room:
        raise MisstepError(
            f"Training {parameters / 1e9:.1f} billion parameters this way takes at least {memory / GIB:.0f} GiB "
            f"on each {'GPU' if on_gpus else 'process'}, and there are {room / GIB:.0f}. "
            "Set lora_rank, shard over more GPUs, or choose a smaller model."
        )
    # Two checkpoints and the one being written, and the result of RFT.
    disk = trained * (3 * CHECKPOINT_BYTES + 4)
    if disk > machine.disk:
        raise MisstepError(
            f"Checkpoints take about {disk / GIB:.1f} GiB, and the training host has {machine.disk / GIB:.1f} free."
        )


def inspect_model(source: str) -> int | None:
    """Refuse a model that cannot be trained, and count its parameters. None if it is out of reach here."""
    folder = find_folder(source)
    if folder and (Path(source).is_dir() or any(folder.glob("*.safetensors"))):
        return _inspect_folder(folder, source)
    return None if Path(source).is_absolute() else _ask_hub(source)


def _inspect_folder(folder: Path, source: str) -> int:
    try:
        files = [safe_open(path, "numpy") for path in folder.glob("*.safetensors")]
        config = folder / "tokenizer_config.json"
        templated = any(folder.glob("chat_template.*")) or "chat_template" in json.loads(config.read_bytes())
    except (OSError, ValueError, SafetensorError) as error:
        raise MisstepError(f"{source} cannot be read: {error}") from None
    if not files:
        raise MisstepError(f"{source} holds no safetensors weights, and no other kind is loaded.")
    if not templated:
        raise MisstepError(f"{source} has no chat template. Use an instruction-tuned model.")
    return sum(math.prod(file.get_slice(name).get_shape()) for file in files for name in file.keys())  # noqa: SIM118


def _ask_hub(name: str) -> int | None:
    import httpx
    from huggingface_hub import model_info
    from huggingface_hub.errors import RepositoryNotFoundError

    try:
        weights = model_info(name, timeout=3).safetensors
    except RepositoryNotFoundError:
        raise MisstepError(f"The hub has no model {name}, or HF_TOKEN gives no access to it.") from None
    except (OSError, httpx.HTTPError):
        return None
    return weights.total if weights else None
