"""Loading weights and turning messages into tokens, the same way for scoring and for training."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from learning.engines.interface import EngineError
from learning.types import Message, Model

# Its bars would fill a job's log.
logging.disable_progress_bar()


def pick_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def load_tokenizer(model: Model) -> Any:
    with _explained(model.name):
        tokenizer = AutoTokenizer.from_pretrained(model.name, trust_remote_code=False)
    if not tokenizer.chat_template:
        raise EngineError(f"The model {model.name} has no chat template. Use an instruction-tuned model.")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def load_network(model: Model, *, trainable: bool = False, **options: Any) -> Any:
    """The model's weights. Its adapter is merged in, or with `trainable` left apart to be trained further.

    The options go to `from_pretrained`. The weights stay on the CPU unless they name a `device_map`.
    """
    options.setdefault("dtype", torch.float32 if pick_device() == "cpu" else "auto")
    with _explained(model.name):
        network = AutoModelForCausalLM.from_pretrained(
            model.name, trust_remote_code=False, use_safetensors=True, **options
        )
    if not model.adapter:
        return network
    from peft import PeftModel

    if not (Path(model.adapter) / "adapter_model.safetensors").is_file():
        raise EngineError(f"The adapter folder {model.adapter} holds no adapter_model.safetensors.")
    with _explained(model.adapter):
        network = PeftModel.from_pretrained(network, model.adapter, is_trainable=trainable)
    return network if trainable else network.merge_and_unload()


def encode_prompts(tokenizer: Any, prompts: Sequence[list[Message]]) -> list[list[int]]:
    """Each prompt's tokens, up to where the model starts to write."""
    texts = tokenizer.apply_chat_template(list(prompts), tokenize=False, add_generation_prompt=True)
    # The template writes the start token, so the tokenizer must not add a second.
    return tokenizer(texts, add_special_tokens=False, return_attention_mask=False, verbose=False)["input_ids"]


def encode_prompt(tokenizer: Any, messages: list[Message]) -> list[int]:
    return encode_prompts(tokenizer, [messages])[0]


def list_stops(network: Any, tokenizer: Any) -> set[int]:
    """The tokens that end an output."""
    ends = network.generation_config.eos_token_id
    return {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {None}


def prefilled_thinking(tokenizer: Any) -> str:
    """The opening think tag, where the chat template writes it for the model. Engines put it back."""
    messages = [{"role": "user", "content": "?"}]
    text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    return text[text.rindex("<think>") :] if text.rstrip().endswith("<think>") else ""


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        missing = name.startswith(("/", ".", "~")) and not Path(name).is_dir()
        raise EngineError(
            f"Could not load {name}: {'there is no such folder.' if missing else error}"
        ) from error
