"""What is checked before training is promised: settings, model, device, disk, and how the result is served."""

from typing import Any

import msgspec
from django.conf import settings as site
from django.core.files.storage import FileSystemStorage, default_storage

from annotator.domain.errors import Refused
from annotator.domain.jobs import jobs
from annotator.domain.verifiers.endpoints import find_unreachable
from annotator.domain.verifiers.verifiers import find_model
from annotator.models.jobs import Queue
from annotator.models.people import Project
from annotator.models.verifiers import LanguageModel, Verifier
from learning.training.checks import check_machine, choose_preset, inspect_model
from learning.training.machine import Machine, describe_machine
from learning.training.settings import Settings, read_settings
from learning.types import MisstepError


def check_training(project: Project, verifier: Verifier, settings: dict[str, Any]) -> dict[str, Any]:
    """The preset in effect, how the trained model will be served, and what could not be checked."""
    return check_model(project, verifier.model, settings)


def check_model(project: Project, model: LanguageModel, settings: dict[str, Any]) -> dict[str, Any]:
    if not model.trainable:
        raise Refused(
            f"{model} is only an endpoint. It can score and teach, but it cannot be trained. Turn training "
            "off, or register it with the weights that it serves as its base.",
            field="train",
        )
    machine, notes = _describe_trainer()
    try:
        preset, chosen = resolve_settings(settings, machine)
        teachers = [find_model(project, name) for name in chosen.rft.teachers]
        parameters = _count_parameters(model)
        check_machine(chosen, machine, parameters or 0)
    except MisstepError as error:
        raise Refused(str(error), field="settings") from None
    if parameters is None:
        notes.append(f"{model}'s weights are out of this host's reach, so memory and disk were not checked.")
    notes += [f"The teacher {one}: {fault}" for one in teachers for fault in find_unreachable(one)]
    return {"preset": preset, "serving": _describe_serving(model, chosen), "notes": notes}


def resolve_settings(settings: dict[str, Any], machine: Machine | None = None) -> tuple[str, Settings]:
    """`settings` holds a preset and what differs from it. Without a preset, the machine decides."""
    preset = str(settings.get("preset") or choose_preset(machine or describe_machine(site.WORK)))
    return preset, read_settings(
        preset, {name: value for name, value in settings.items() if name != "preset"}
    )


def _count_parameters(model: LanguageModel) -> int | None:
    if not model.weights:
        return inspect_model(model.base or model.source)
    # From any other storage they would have to be fetched first.
    return inspect_model(model.spec().name) if isinstance(default_storage, FileSystemStorage) else None


def _describe_trainer() -> tuple[Machine, list[str]]:
    for worker in jobs.live_workers().filter(queues__contains=[Queue.TRAINING]).order_by("name"):
        if worker.machine:
            return msgspec.convert(worker.machine, Machine), []
    return describe_machine(site.WORK), ["No training worker is up, so this host was checked in its place."]


def _describe_serving(model: LanguageModel, settings: Settings) -> str:
    if not settings.lora_rank:
        return "The result is a full checkpoint, which a worker loads to score."
    if not model.endpoints:
        return "The result is a LoRA adapter, which a worker loads to score."
    return (
        "The result is a LoRA adapter, which is loaded into the verifier's server. Start vLLM with "
        f"--enable-lora --max-lora-rank {settings.lora_rank} and VLLM_ALLOW_RUNTIME_LORA_UPDATING=1, "
        "and let it read Misstep's files at the same path."
    )
