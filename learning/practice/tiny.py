"""A two-layer Llama that stands in for a base verifier on the practice task.

It starts by knowing the common facts, guessing at the rest, and following an expert's hint. Each fact is
one token whose embedding starts at zero, so a fact that it has never met reads as the unknown token.
"""

import random
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice, product
from pathlib import Path

import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from learning.practice.task import (
    DIGITS,
    Task,
    explain,
    write_answer,
    write_critique,
    write_lead,
    write_verdict,
)
from learning.prompts import render_prompt
from learning.records import choose_split
from learning.sampling import Progress, silent
from learning.training.hints import add_hint, state_finding
from learning.training.runs import Example, SupervisedRun
from learning.training.settings import read_settings
from learning.training.trainers import quiet, train
from learning.types import CORRECT, Model, Sampling, Solution, Verifier

FULL, QUICK = 1500, 120
"""Training steps: for a verifier that learns from labels, and for one that only knows the format."""

BATCH = 32
KNOWN_DRAWS = 14
"""The verifier knows the facts that turn up in this many draws from each value."""

UNKNOWN, END, ANSWER = "<unknown>", "<end>", "<answer>"
CHAT_TEMPLATE = (
    "{% for message in messages %}{{ message.content }}"
    f"{{{{ '{END}' if message.role == 'assistant' else '{ANSWER}' }}}}{{% endfor %}}"
)


def as_verifier(model: Model) -> Verifier:
    """Each step holds its own operands, so the prompt is the steps alone."""
    return Verifier(model, prompt="{{steps}}", sampling=Sampling(temperature=1.0, top_p=1.0, max_tokens=20))


def train_verifier(
    folder: Path, *, task: Task = DIGITS, seed: int = 0, steps: int = FULL, progress: Progress = silent
) -> Verifier:
    """Train the starting verifier into a Hugging Face folder."""
    verifier = as_verifier(Model(str(folder)))
    examples = list(islice(_write_lessons(task, verifier, random.Random(seed)), steps * BATCH))
    schedule = {"steps": steps, "learning_rate": 5e-3, "warmup": 0.05, "batch": BATCH, "micro_batch": BATCH}
    settings = read_settings("practice", {"seed": seed, "supervised": schedule})
    facts = list(map(str, chain(*task.facts.values())))
    with tempfile.TemporaryDirectory() as scratch:
        start = _save_model(Path(scratch, "start"), [*_list_words(task), *facts], seed, blank=facts)
        run = SupervisedRun(start, examples, scratch, settings)
        trained = train(run, lambda event: progress(event.step, event.steps))
        shutil.copytree(trained.model.name, folder, dirs_exist_ok=True)
    # A new fact's embedding then reaches full strength at a learning rate that leaves the rest nearly alone.
    LlamaConfig.from_pretrained(folder, rms_norm_eps=1e-7).save_pretrained(folder)
    return verifier


def new_model(folder: Path, task: Task = DIGITS, extra_words: Iterable[str] = (), seed: int = 0) -> Model:
    """Random weights, and a tokenizer that spells the task's problems, solutions and the extra words."""
    return _save_model(folder, [*task.list_words(), *extra_words], seed, blank=[])


def _save_model(folder: Path, words: list[str], seed: int, blank: list[str]) -> Model:
    tokenizer = _build_tokenizer(words)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        max_position_embeddings=512,
        initializer_range=0.06,
        rope_parameters={"rope_type": "default", "rope_theta": 1000.0},
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
        # The padding token's embedding is held at zero, and here it is the unknown token.
        pad_token_id=tokenizer.pad_token_id,
    )
    torch.manual_seed(seed)
    network = LlamaForCausalLM(config)
    network.get_input_embeddings().weight.data[tokenizer.convert_tokens_to_ids(blank)] = 0
    quiet()
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Model(str(folder))


def _build_tokenizer(words: list[str]) -> PreTrainedTokenizerFast:
    """The longest word wins, and each stretch of other text is one unknown token."""
    vocabulary = {word: id for id, word in enumerate(dict.fromkeys([UNKNOWN, END, ANSWER, *words]))}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, UNKNOWN))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_match_longest(set(words))), "isolated")
    tokenizer.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        unk_token=UNKNOWN,
        pad_token=UNKNOWN,
        eos_token=END,
        extra_special_tokens=[ANSWER],
        chat_template=CHAT_TEMPLATE,
    )


def _match_longest(words: set[str]) -> str:
    """A pattern shaped like a trie. A flat list of alternatives takes longer than the model does."""
    branches = [
        re.escape(first) + _match_longest({word[1:] for word in words if word[:1] == first})
        for first in sorted({word[0] for word in words if word})
    ]
    branches += [""] * ("" in words)
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


def _list_words(task: Task) -> Iterator[str]:
    """A step's result and its number are one word, which two layers can find again."""
    indices = range(max(task.lengths))
    yield "<step 0>\n"
    yield from map(task.result.format, task.values)
    yield from map(write_lead, indices)
    for label in (CORRECT, *indices):
        yield from (write_verdict(label), state_finding(label))
    for index, value in product(indices, task.values):
        yield f"{task.result.format(value)}.\n</step {index}>\n\n<step {index + 1}>\n"
        yield f"{task.result.format(value)}.{write_answer(value)}\n</step {index}>"


def _write_lessons(task: Task, verifier: Verifier, draw: random.Random) -> Iterator[Example]:
    """Critiques of known facts, and guesses at unknown ones. A hint overrules whatever the verifier believes."""
    known = {left: [task.draw_fact(left, draw) for _ in range(KNOWN_DRAWS)] for left in task.values}
    while True:
        hinted = draw.random() < 0.4
        length, value = draw.choice(task.lengths), draw.choice(task.values)
        error = draw.randrange(length) if draw.random() < 0.5 else CORRECT
        facts, shown, claimed, believed = [], [], [], []
        for index in range(length):
            facts.append(fact := draw.choice(known[value]))
            hidden = draw.random() < (0.4 if hinted else 0.15)
            true = draw.choice(task.values) if hidden or hinted else task.compute(fact)
            shown.append(UNKNOWN if hidden else fact)
            claimed.append(value := task.miss(true, draw) if index == error else true)
            believed.append(draw.choice(task.values) if hidden and not hinted else true)
        if choose_split(task.state_problem(facts)) != "train":
            continue
        label = next((index for index in range(length) if claimed[index] != believed[index]), CORRECT)
        messages = render_prompt(verifier, Solution("", task.write_steps(shown, claimed)))
        if hinted:
            reason = "" if label == CORRECT else explain(task, believed[label], claimed[label])
            messages = add_hint(messages, label, reason)
        yield Example(messages, write_critique(task, believed, label))
