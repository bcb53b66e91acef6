"""One training run in this process: load, resume, train, check and save."""

import math
import os
import shutil
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate import PartialState
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors import safe_open
from transformers import PrinterCallback, TrainerCallback

from learning.engines.loading import load_network, load_tokenizer
from learning.sampling import silent
from learning.training.dapo import build_dapo
from learning.training.machine import find_folder
from learning.training.runs import (
    Event,
    NoSignal,
    OnEvent,
    SupervisedRun,
    Trained,
    TrainingRun,
    find_result,
    join_rollouts,
    result_path,
    write_whole,
)
from learning.training.settings import Hardware
from learning.training.supervised import build_supervised
from learning.types import MisstepError, Model

LIBRARIES = ("torch", "transformers", "trl", "peft", "accelerate")
METRICS = {
    "loss": "loss",
    "sampled_reward": "reward",
    "completions/mean_length": "length",
    "kept_share": "kept_share",
    "clip_ratio/region_mean": "clipped_share",
}
WHOLE = "whole"
OUT_OF_MEMORY = (
    "Training ran out of memory. Lower micro_batch or max_length, set lora_rank, turn on "
    "gradient_checkpointing, lower vllm_memory, or shard the model over more GPUs."
)


def train(run: TrainingRun, on_event: OnEvent = silent) -> Trained:
    """Calling it again resumes from the last checkpoint in the run's folder, or returns the result."""
    if trained := find_result(run):
        return trained
    try:
        return _train(run, on_event)
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch reports it as a plain RuntimeError.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise MisstepError(OUT_OF_MEMORY) from error
        raise


def quiet() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    transformers.logging.disable_progress_bar()


def build_trainer(run: TrainingRun) -> tuple[Any, int]:
    """A TRL trainer, and how many of the run's rows it took."""
    quiet()
    settings, hardware = run.settings, run.settings.hardware
    on_cpu = hardware.device == "cpu" or not torch.accelerator.is_available()
    if on_cpu and hardware.device == "gpu":
        raise MisstepError("These settings need a GPU, and torch finds none. Try the preset small.")
    transformers.set_seed(settings.seed)
    bf16 = not on_cpu and _has_bf16(hardware)
    tokenizer = load_tokenizer(run.model)
    config = transformers.AutoConfig.from_pretrained(run.model.name, trust_remote_code=False)
    context = getattr(config.get_text_config(), "max_position_embeddings", None)
    limit = min(settings.max_length, context or settings.max_length)
    shared = {
        "output_dir": str(Path(run.folder, "checkpoints")),
        "save_steps": settings.checkpoint_steps,
        "save_total_limit": 2,
        "seed": settings.seed,
        "use_cpu": on_cpu,
        "bf16": bf16,
        "gradient_checkpointing": hardware.gradient_checkpointing,
        "ddp_find_unused_parameters": False,
        "logging_nan_inf_filter": False,
        "disable_tqdm": True,
        "report_to": "none",
    }
    # The weights load after TRL's arguments are made, or DeepSpeed and FSDP give every rank a whole copy.
    load = partial(_load, run, bf16)
    if isinstance(run, SupervisedRun):
        return build_supervised(run, load, tokenizer, limit, shared)
    return build_dapo(run, load, tokenizer, limit, shared)


def _has_bf16(hardware: Hardware) -> bool:
    return hardware.bf16 and torch.cuda.is_available() and torch.cuda.is_bf16_supported()


def _load(run: TrainingRun, bf16: bool) -> Any:
    """Weights that are trained stay in fp32: a step of 1e-6 is below bf16's resolution."""
    rank = run.settings.lora_rank
    dtype = torch.bfloat16 if bf16 and rank else torch.float32
    network = load_network(run.model, trainable=bool(rank), dtype=dtype)
    if not rank:
        return network.requires_grad_()
    if isinstance(network, PeftModel):
        return network
    lora = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM")
    return get_peft_model(network, lora)


def _train(run: TrainingRun, on_event: OnEvent) -> Trained:
    trainer, rows = build_trainer(run)
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(_Reporter(on_event))
    checkpoints, note = Path(trainer.args.output_dir), ""
    saved = [mark.parent for mark in checkpoints.glob(f"checkpoint-*/{WHOLE}")]
    last = max(saved, key=lambda folder: int(folder.name.rpartition("-")[2]), default=None)
    try:
        trainer.train(resume_from_checkpoint=last and str(last))
    except NoSignal as flat:
        if not trainer.state.global_step:
            raise
        note = f"It stopped after {trainer.state.global_step} steps. {flat}"
    model = _save(trainer, run)
    given = len(run.examples if isinstance(run, SupervisedRun) else run.questions)
    libraries = {name: version(name) for name in LIBRARIES}
    trained = Trained(model, rows, given - rows, trainer.state.global_step, libraries, note)
    if trainer.is_world_process_zero():
        if not weights_differ(run.model, model):
            raise MisstepError("Training left every weight as it was, so there is no new model.")
        join_rollouts(Path(run.folder))
        write_whole(result_path(run), trained)
        shutil.rmtree(checkpoints, ignore_errors=True)
    return trained


def _save(trainer: Any, run: TrainingRun) -> Model:
    folder = Path(run.folder, "model")
    if trainer.is_fsdp_enabled:
        trainer.accelerator.state.fsdp_plugin.set_state_dict_type("FULL_STATE_DICT")
    # Training turns the cache off, and whoever loads the model wants it on.
    trainer.model.config.use_cache = True
    trainer.save_model(str(folder))
    trainer.accelerator.wait_for_everyone()
    for extra in ("training_args.bin", "README.md"):
        (folder / extra).unlink(missing_ok=True)
    return Model(run.model.name, adapter=str(folder)) if run.settings.lora_rank else Model(str(folder))


def weights_differ(before: Model, after: Model) -> bool:
    """Read from the saved files, so that it holds however the model was sharded."""
    old = _open_tensors(before.adapter if after.adapter else before.name)
    for name, file in _open_tensors(after.adapter or after.name).items():
        tensor = file.get_tensor(name)
        if name in old:
            if not torch.equal(tensor, old[name].get_tensor(name).to(tensor.dtype)):
                return True
        # A new adapter changes nothing until its B matrices leave zero.
        elif "lora_A" not in name and tensor.any():
            return True
    return False


def _open_tensors(source: str) -> dict[str, Any]:
    folder = source and find_folder(source)
    files = [safe_open(path, "pt") for path in folder.glob("*.safetensors")] if folder else []
    return {name: file for file in files for name in file.keys()}  # noqa: SIM118


class _Reporter(TrainerCallback):
    def __init__(self, on_event: OnEvent) -> None:
        self.on_event = on_event

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if "loss" not in logs:
            return
        if not math.isfinite(logs["loss"] + logs.get("grad_norm", 0)):
            raise MisstepError(f"Training diverged at step {state.global_step}. Lower learning_rate.")
        if state.is_world_process_zero:
            metrics = {ours: logs[name] for name, ours in METRICS.items() if logs.get(name) is not None}
            self.on_event(
                Event(state.global_step, state.max_steps, metrics, int(logs.get("sampled_tokens") or 0))
            )

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Mark a checkpoint once every rank has written its part, since a kill can leave half of one."""
        PartialState().wait_for_everyone()
        Path(args.output_dir, f"checkpoint-{state.global_step}", WHOLE).touch()
