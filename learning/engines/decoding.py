"""Sampling a batch as a tree: samples share one row, and its work, until they draw different tokens.

So a prompt is prefilled once for all its samples, and a row leaves the batch with its last sample.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface, AttentionMaskInterface, DynamicCache
from transformers.cache_utils import DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from learning.types import Sampling

ATTENTION = "misstep_sdpa"
_LIKELIEST = 256


@torch.inference_mode()
def sample_batch(
    network: Any,
    prompts: Sequence[list[int]],
    seeds: Sequence[Sequence[int]],
    limits: Sequence[int],
    sampling: Sampling,
    stops: Collection[int],
) -> list[list[int]]:
    """One output for each seed of each prompt, in that order, up to a stop token or its limit."""
    width = max(map(len, prompts))
    device = network.device
    inputs = torch.tensor([[0] * (width - len(prompt)) + prompt for prompt in prompts], device=device)
    padding = torch.tensor([width - len(prompt) for prompt in prompts], device=device)
    cache = DynamicCache(config=network.config)
    cache.layers = [_InPlaceLayer() if type(layer) is DynamicLayer else layer for layer in cache.layers]

    row_of = np.repeat(np.arange(len(prompts)), [len(own) for own in seeds])
    limit, seed = np.array(limits)[row_of], np.concatenate(seeds).astype(np.uint64)
    outputs = np.zeros((len(seed), limit.max()), dtype=np.int32)
    lengths = np.zeros(len(seed), dtype=np.int64)
    live, stop_tokens = np.arange(len(seed)), np.array(list(stops))

    for step in range(limit.max()):
        positions = torch.arange(width + step, device=device) - padding[:, None]
        logits = network(
            input_ids=inputs,
            attention_mask=positions >= 0,
            position_ids=positions[:, -inputs.shape[1] :].clamp(min=0),
            past_key_values=cache,
            use_cache=True,
            logits_to_keep=1,
        ).logits[:, -1]
        tokens = _draw(logits.float(), row_of, _uniform(seed[live], step), sampling)
        outputs[live, step], lengths[live] = tokens, step + 1

        going = ~np.isin(tokens, stop_tokens) & (step + 1 < limit[live])
        live = live[going]
        if not len(live):
            break
        parents, last, row_of = _branch(row_of[going], tokens[going], logits.shape[-1])
        inputs = torch.as_tensor(last, device=device)[:, None]
        if not np.array_equal(parents, np.arange(len(padding))):
            rows = torch.as_tensor(parents, device=device)
            cache.reorder_cache(rows)
            padding = padding[rows]
    return [output[:length].tolist() for output, length in zip(outputs, lengths, strict=True)]


def _uniform(seeds: np.ndarray, step: int) -> np.ndarray:
    """SplitMix64 of seed and step, in [0, 1): a sample's draws do not depend on what shares its batch."""
    z = ((seeds << np.uint64(24)) + np.uint64(step + 1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((z ^ (z >> np.uint64(31))) >> np.uint64(41)).astype(np.float32) / 2**23


def _draw(logits: Any, row_of: np.ndarray, uniform: np.ndarray, sampling: Sampling) -> np.ndarray:
    """Each sample's next token, by inverting its row's distribution over the nucleus."""
    if sampling.temperature == 0:
        return logits.argmax(-1).cpu().numpy()[row_of]
    probabilities = (logits / sampling.temperature).softmax(-1)
    rows = torch.as_tensor(row_of, device=logits.device)
    # Sorting a whole vocabulary is slow, and the nucleus nearly always lies in its likeliest tokens.
    for count in (8, _LIKELIEST, logits.shape[-1]):
        likeliest, tokens = probabilities.topk(min(count, logits.shape[-1]))
        cumulative = likeliest.cumsum(-1)
        if cumulative[:, -1].min() >= sampling.top_p:
            break
    edge = (cumulative[:, :-1] < sampling.top_p).sum(-1, keepdim=True)
    target = cumulative.gather(1, edge)[rows] * torch.as_tensor(uniform, device=logits.device)[:, None]
    return tokens[rows, torch.searchsorted(cumulative[rows], target)[:, 0]].cpu().numpy()


def _branch(row_of: np.ndarray, tokens: np.ndarray, vocabulary: int) -> tuple[np.ndarray, ...]:
    """The next rows' parents and tokens, and each sample's row. A row keeps its place where it can."""
    branches, branch_of = np.unique(row_of * vocabulary + tokens, return_inverse=True)
    parents, last = np.divmod(branches, vocabulary)
    stays = np.r_[True, parents[1:] != parents[:-1]] & (parents < len(branches))
    place = parents.copy()
    place[~stays] = np.setdiff1d(np.arange(len(branches)), parents[stays], assume_unique=True)
    order = np.argsort(place)
    return parents[order], last[order], place[branch_of]


class _InPlaceLayer(DynamicLayer):
    """A cache with spare room, where the stock one copies itself whole for each token and each fork."""

    is_initialized: bool

    def update(self, keys: Any, values: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if not self.is_initialized:
            self.is_initialized, self.rows, self.length = True, len(keys), 0
            self.buffers = [keys[:, :, :0], values[:, :, :0]]
        end = self.length + keys.shape[2]
        self._reserve(self.rows, end)
        for buffer, states in zip(self.buffers, (keys, values), strict=True):
            buffer[: self.rows, :, self.length : end] = states
        self.length = end
        return self.buffers[0][: self.rows, :, :end], self.buffers[1][: self.rows, :, :end]

    def get_seq_length(self) -> int:
        return self.length if self.is_initialized else 0

    def reorder_cache(self, parents: Any) -> None:
        if not self.is_initialized:
            return
        self._reserve(len(parents), self.length)
        moved = (parents != torch.arange(len(parents), device=parents.device)).nonzero()[:, 0]
        for buffer in self.buffers:
            places = moved.to(buffer.device)
            buffer[places, :, : self.length] = buffer[parents[moved].to(buffer.device), :, : self.length]
        self.rows = len(parents)

    def _reserve(self, rows: int, length: int) -> None:
        has_rows, _, has_length, _ = self.buffers[0].shape
        if rows <= has_rows and length <= has_length:
            return
        room = has_length if length <= has_length else length + max(64, length // 4)
        for i, old in enumerate(self.buffers):
            self.buffers[i] = old.new_empty(rows + rows // 2, old.shape[1], room, old.shape[3])
            self.buffers[i][: self.rows, :, : self.length] = old[: self.rows, :, : self.length]


def _attend(module: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any) -> tuple[Any, None]:
    """While decoding, stack the query heads that share a key head, where stock SDPA copies the keys."""
    rows, heads, length, size = query.shape
    if length > 1 or options.get("position_bias") is not None:
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    stacked = query.reshape(rows, key.shape[1], -1, size)
    output = torch.nn.functional.scaled_dot_product_attention(
        stacked, key, value, attn_mask=mask, scale=options.get("scaling")
    )
    return output.reshape(rows, 1, heads, -1), None


AttentionInterface.register(ATTENTION, _attend)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)
