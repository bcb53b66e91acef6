"""The engine for CPU, Apple and CUDA machines without vLLM."""

import gc
from dataclasses import dataclass, field
from typing import Any

import torch

from learning.engines.decoding import ATTENTION, sample_batch
from learning.engines.interface import EngineError, Reply, Request, refuse_as_too_long
from learning.engines.loading import (
    encode_prompts,
    list_stops,
    load_network,
    load_tokenizer,
    pick_device,
    prefilled_thinking,
)
from learning.types import Completion, Model

CACHE_BYTES = 4 << 30
PREFILL_TOKENS = 8192
MOST_PADDING = 0.25


@dataclass(eq=False)
class _Work:
    request: Request
    prompt: list[int]
    limit: int
    completions: list[Completion] = field(default_factory=list)


class TransformersEngine:
    """Each `collect` samples one batch: the oldest request, with those nearest to it in length."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self.network, self.tokenizer = network, tokenizer
        config = network.config.get_text_config()
        self._context = getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length
        self._stops = list_stops(network, tokenizer)
        self._opening = prefilled_thinking(tokenizer)
        self._cache_tokens = _cache_bytes(network.device) // _bytes_per_token(config, network.dtype)
        self.capacity = min(max(self._cache_tokens // 256, 64), 8192)
        self._submitted: list[Request] = []
        self._waiting: list[_Work] = []

    @classmethod
    def load(cls, model: Model) -> "TransformersEngine":
        tokenizer, device = load_tokenizer(model), pick_device()
        network = (
            load_network(model, device_map="auto") if device == "cuda" else load_network(model).to(device)
        )
        if network.config._attn_implementation == "sdpa":
            network.set_attn_implementation(ATTENTION)
        return cls(network.eval(), tokenizer)

    def submit(self, request: Request) -> None:
        self._submitted.append(request)

    def collect(self) -> list[Reply]:
        replies = self._encode_submitted()
        while not replies:
            replies = self._sample(self._choose_batch())
        return replies

    def close(self) -> None:
        self.network = None
        if torch.accelerator.is_available():
            gc.collect()
            torch.accelerator.empty_cache()

    def _encode_submitted(self) -> list[Reply]:
        requests, self._submitted = self._submitted, []
        prompts = (
            encode_prompts(self.tokenizer, [request.messages for request in requests]) if requests else []
        )
        refused = []
        for request, prompt in zip(requests, prompts, strict=True):
            limit = min(request.sampling.max_tokens, self._context - len(prompt))
            if limit > 0:
                self._waiting.append(_Work(request, prompt, limit))
            else:
                refused.append(refuse_as_too_long(request))
        return refused

    def _choose_batch(self) -> list[tuple[_Work, int]]:
        """Requests and how many samples of each, so that even their longest outputs fit the cache."""
        oldest = self._waiting[0]
        length = len(oldest.prompt)
        slack = int(length * MOST_PADDING)
        near = [
            work
            for work in self._waiting
            if abs(len(work.prompt) - length) <= slack and work.request.sampling == oldest.request.sampling
        ]
        near.sort(key=lambda work: abs(len(work.prompt) - length))
        room = max(1, self._cache_tokens // (length + slack + oldest.limit))
        batch: list[tuple[_Work, int]] = []
        for work in near[: max(1, PREFILL_TOKENS // length)]:
            count = work.request.n - len(work.completions)
            if count > room and batch:
                break
            batch.append((work, min(count, room)))
            room -= count
        return batch

    def _sample(self, batch: list[tuple[_Work, int]]) -> list[Reply]:
        firsts = [work.request.seed + len(work.completions) for work, _ in batch]
        try:
            outputs = sample_batch(
                self.network,
                [work.prompt for work, _ in batch],
                [range(first, first + count) for first, (_, count) in zip(firsts, batch, strict=True)],
                [work.limit for work, _ in batch],
                batch[0][0].request.sampling,
                self._stops,
            )
        except torch.OutOfMemoryError as error:
            if len(batch) == batch[0][1] == 1:
                raise EngineError("The GPU ran out of memory on one sample. Lower max_tokens.") from error
            self._cache_tokens //= 2
            return []
        completions = iter(self._decode(outputs))
        for work, count in batch:
            work.completions += [next(completions) for _ in range(count)]
        done = {work: None for work, _ in batch if len(work.completions) == work.request.n}
        self._waiting = [work for work in self._waiting if work not in done]
        return [Reply(work.request, work.completions, len(work.prompt)) for work in done]

    def _decode(self, outputs: list[list[int]]) -> list[Completion]:
        distinct = {}
        for output in set(map(tuple, outputs)):
            stopped = output[-1] in self._stops
            # Special tokens are kept, since some models' think tags are among them.
            text = self.tokenizer.decode(list(output[: len(output) - stopped]), skip_special_tokens=False)
            text = self._opening + text.replace("\0", "\ufffd")
            distinct[output] = Completion(text, "stop" if stopped else "truncated", len(output))
        return [distinct[tuple(output)] for output in outputs]


def _cache_bytes(device: Any) -> int:
    # Half, since the cache keeps spare room and the forward pass needs some too.
    return torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else CACHE_BYTES


def _bytes_per_token(config: Any, dtype: Any) -> int:
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return 2 * config.num_hidden_layers * heads * size * dtype.itemsize
