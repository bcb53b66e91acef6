"""Rows as tokens. Prompts go through the encoder that scoring uses, and completions never meet the template.

Some templates strip an answer's thinking, and some open it for the model.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from learning.engines.loading import encode_prompts, prefilled_thinking
from learning.training.runs import Example

CHUNK = 256


def encode_examples(
    tokenizer: Any, examples: Sequence[Example], stops: set[int]
) -> Iterator[dict[str, list[int]]]:
    """Each row's tokens, and labels that leave the prompt out of the loss."""
    opened, end = bool(prefilled_thinking(tokenizer)), find_end_token(tokenizer, stops)
    rest = iter(examples)
    while chunk := list(islice(rest, CHUNK)):
        prompts = encode_prompts(tokenizer, [example.messages for example in chunk])
        texts = [_continue_prompt(example.completion, opened) for example in chunk]
        completions = tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
        for prompt, completion in zip(prompts, completions, strict=True):
            yield {
                "input_ids": [*prompt, *completion, end],
                "labels": [-100] * len(prompt) + [*completion, end],
            }


def find_end_token(tokenizer: Any, stops: set[int]) -> int:
    """The token with which the template ends an answer, among those that stop sampling."""
    exchange = [{"role": "user", "content": "?"}, {"role": "assistant", "content": "MARK"}]
    ending = tokenizer.apply_chat_template(exchange, tokenize=False).rpartition("MARK")[2]
    tokens = tokenizer(ending, add_special_tokens=False)["input_ids"]
    return next((token for token in tokens if token in stops), tokenizer.eos_token_id)


def _continue_prompt(text: str, opened: bool) -> str:
    """What the model must write so that the whole has one pair of think tags, or none."""
    if "</think>" not in text:
        # A teacher that does not think aloud. Its verdict counts only once the thinking is closed.
        return f"{text}\n</think>\n\n{text.strip().rpartition(chr(10) * 2)[2]}" if opened else text
    thinking = text.lstrip().removeprefix("<think>")
    if opened:
        return thinking.lstrip("\n")
    return text if "<think>" in text else f"<think>\n{thinking}"
