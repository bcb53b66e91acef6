"""The transformers engine against plain `generate` with `num_return_sequences`, on one CPU thread.

python -m benchmarks.generation DATA [PROMPTS [NEW_TOKENS]]

Both draw 8 samples of the same ProcessBench prompts from SmolLM2-135M-Instruct, in 32-bit floats.
"""

import random
import sys
import time
from pathlib import Path

import torch

from learning.engines import complete, open_engine
from learning.engines.loading import encode_prompt, load_network, load_tokenizer
from learning.prompts import render_prompt
from learning.records import read_records
from learning.types import Model, Sampling, Verifier

MODEL, SAMPLES = Model("HuggingFaceTB/SmolLM2-135M-Instruct"), 8


def run_engine(prompts, sampling):
    with open_engine(MODEL) as engine:
        start = time.process_time()
        outputs = list(complete(engine, enumerate(prompts), sampling, SAMPLES))
        return time.process_time() - start, sum(one.tokens for _, own in outputs for one in own)


def run_generate(prompts, sampling):
    network, tokenizer, tokens = load_network(MODEL), load_tokenizer(MODEL), 0
    settings = {
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "max_new_tokens": sampling.max_tokens,
    }
    start = time.process_time()
    for messages in prompts:
        inputs = torch.tensor([encode_prompt(tokenizer, messages)])
        rows = network.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            do_sample=True,
            num_return_sequences=SAMPLES,
            **settings,
        )
        for row in rows[:, inputs.shape[1] :].tolist():
            tokens += row.index(tokenizer.eos_token_id) + 1 if tokenizer.eos_token_id in row else len(row)
    return time.process_time() - start, tokens


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    count, new_tokens = map(int, [*sys.argv[2:], *("2", "48")[len(sys.argv[2:]) :]])
    records = random.Random(0).sample(
        list(read_records(Path(sys.argv[1], "processbench", "gsm8k.json"))), count
    )
    prompts = [render_prompt(Verifier(MODEL), record.to_solution()) for record in records]
    print("Prompt tokens:", [len(encode_prompt(load_tokenizer(MODEL), messages)) for messages in prompts])
    rates = []
    for name, run in (("generate", run_generate), ("Misstep", run_engine)):
        seconds, tokens = run(prompts, Sampling(max_tokens=new_tokens))
        rates.append(tokens / seconds)
        print(f"{name}: {tokens:,} tokens in {seconds:.1f} CPU s, {rates[-1]:.1f} a second", flush=True)
    print(f"{rates[1] / rates[0]:.2f}x as fast")
