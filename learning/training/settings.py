"""How to train, as plain data. The defaults are the paper's, and a preset names what differs from them."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from learning.types import MisstepError

Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Steps = Annotated[int, Meta(ge=0, le=10_000_000)]
Samples = Annotated[int, Meta(ge=1, le=256)]
Share = Annotated[float, Meta(ge=0, le=1)]
Rate = Annotated[float, Meta(gt=0, le=1)]


class Rft(Struct, frozen=True, forbid_unknown_fields=True):
    samples: Samples = 8
    keep: Samples = 2
    hints: Literal["never", "retry", "first"] = "retry"
    teachers: tuple[str, ...] = ()


class Supervised(Struct, frozen=True, forbid_unknown_fields=True):
    """`steps` replaces `epochs` unless it is 0."""

    epochs: Annotated[float, Meta(gt=0, le=1000)] = 1
    steps: Steps = 0
    learning_rate: Rate = 8e-5
    weight_decay: Share = 0.1
    warmup: Annotated[float, Meta(ge=0, lt=1)] = 0
    batch: Count = 32
    micro_batch: Count = 1


class Dapo(Struct, frozen=True, forbid_unknown_fields=True):
    """Both batches count prompts, and `micro_batch` counts samples. With 0 steps, DAPO is left out."""

    steps: Steps = 80
    samples: Annotated[int, Meta(ge=2, le=256)] = 8
    generation_batch: Count = 256
    optimization_batch: Count = 128
    micro_batch: Count = 1
    learning_rate: Rate = 1e-6
    temperature: Annotated[float, Meta(gt=0, le=2)] = 1.0
    clip_low: Share = 0.2
    clip_high: Share = 0.28
    overlong_share: Share = 0.2
    most_batches: Annotated[int, Meta(ge=1, le=100)] = 10
    decay: Share = 0.5

    def __post_init__(self) -> None:
        updates, rest = divmod(self.generation_batch, self.optimization_batch)
        if updates < 2 or rest:
            raise ValueError(
                "generation_batch must be optimization_batch times 2 or more. "
                "With one update for each generation, the clip range never acts"
            )


class Hardware(Struct, frozen=True, forbid_unknown_fields=True):
    """bf16 applies on GPUs that have it."""

    device: Literal["auto", "cpu", "gpu"] = "gpu"
    processes: Annotated[int, Meta(ge=1, le=4096)] = 1
    sharding: Literal["none", "fsdp", "deepspeed"] = "none"
    bf16: bool = True
    gradient_checkpointing: bool = True
    vllm: bool = True
    vllm_memory: Rate = 0.35
    tensor_parallel: Annotated[int, Meta(ge=1, le=64)] = 1

    def __post_init__(self) -> None:
        if self.device != "gpu" and (self.vllm or self.sharding != "none"):
            raise ValueError('vllm and sharding need the device "gpu"')
        if self.processes % self.tensor_parallel:
            raise ValueError("processes must be a multiple of tensor_parallel")


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """A `lora_rank` of 0 trains every weight."""

    rft: Rft = Rft()
    supervised: Supervised = Supervised()
    dapo: Dapo = Dapo()
    hardware: Hardware = Hardware()
    lora_rank: Annotated[int, Meta(ge=0, le=512)] = 0
    max_length: Annotated[int, Meta(ge=8, le=10_000_000)] = 32768
    checkpoint_steps: Count = 10
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0

    def __post_init__(self) -> None:
        self.count_accumulation(self.supervised.batch, self.supervised.micro_batch)
        self.count_accumulation(self.dapo.optimization_batch * self.dapo.samples, self.dapo.micro_batch)

    def count_accumulation(self, rows: int, micro_batch: int) -> int:
        passes, rest = divmod(rows, micro_batch * self.hardware.processes)
        if rest:
            raise ValueError(
                f"A batch of {rows} rows does not divide into micro-batches of {micro_batch} "
                f"on {self.hardware.processes} processes"
            )
        return passes


_SMALL = {"vllm": False, "gradient_checkpointing": False}
PRESETS: dict[str, dict[str, Any]] = {
    "practice": {
        "rft": {"keep": 1, "hints": "first"},
        "supervised": {"steps": 200, "micro_batch": 32, "learning_rate": 2.5e-4},
        "dapo": {
            "steps": 10,
            "generation_batch": 8,
            "optimization_batch": 4,
            "micro_batch": 32,
            "learning_rate": 2e-5,
        },
        "hardware": _SMALL | {"device": "cpu"},
        "checkpoint_steps": 500,
    },
    "small": {
        "rft": {"samples": 4},
        "supervised": {"learning_rate": 2e-4, "batch": 4},
        "dapo": {
            "steps": 4,
            "samples": 4,
            "generation_batch": 2,
            "optimization_batch": 1,
            "learning_rate": 1e-5,
        },
        "hardware": _SMALL | {"device": "auto"},
        "lora_rank": 16,
        "max_length": 4096,
        "checkpoint_steps": 4,
    },
    "one-gpu": {
        "supervised": {"learning_rate": 2e-4, "batch": 16},
        "dapo": {"generation_batch": 32, "optimization_batch": 16, "learning_rate": 1e-5},
        "lora_rank": 16,
        "max_length": 16384,
        "checkpoint_steps": 4,
    },
    "paper": {"hardware": {"processes": 32, "sharding": "deepspeed", "tensor_parallel": 8}},
}


def read_settings(preset: str, overrides: dict[str, Any] | None = None) -> Settings:
    if preset not in PRESETS:
        raise MisstepError(f"There is no training preset “{preset}”. There are {', '.join(PRESETS)}.")
    return change_settings(msgspec.convert(PRESETS[preset], Settings), overrides or {})


def change_settings(settings: Settings, changes: dict[str, Any]) -> Settings:
    """`changes` has the shape of the settings, and holds only what differs."""
    try:
        return msgspec.convert(merge_changes(msgspec.to_builtins(settings), changes), Settings)
    except msgspec.ValidationError as error:
        raise MisstepError(f"The training settings are not valid: {error}.") from None


def merge_changes(old: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return old | {
        name: old[name] | value if isinstance(value, dict) and isinstance(old.get(name), dict) else value
        for name, value in changes.items()
    }
