"""Check the server engine against a real OpenAI-compatible server that you have started.

python -m benchmarks.server_check URL MODEL, with the key in MISSTEP_API_KEY. It asks for a few hundred tokens.
"""

import os
import sys

from benchmarks.vllm_check import ask, check
from learning.engines import Meter, open_engine
from learning.types import Model


def chat(text):
    return [{"role": "user", "content": text}]


if __name__ == "__main__":
    url, name = sys.argv[1:]
    with open_engine(Model(name, endpoints=(url,), api_key=os.environ.get("MISSTEP_API_KEY", ""))) as server:
        engine = Meter(server)
        for n in (2, 8):
            before = engine.usage.output_tokens
            stories = ask(engine, chat("Write a long story."), n=n, temperature=1.5, max_tokens=12)
            check(f"{n} samples all differ", len({story.text for story in stories}) == n)
            check("they are marked as cut off", {story.finish for story in stories} == {"truncated"})
            check("their tokens are counted", engine.usage.output_tokens - before == 12 * n)
        (answer,) = ask(engine, chat("What is the capital of France?"), n=1, temperature=0, max_tokens=200)
        check("a whole answer arrives", answer.finish == "stop" and "Paris" in answer.text)
        check(
            "a prompt past the context is too long",
            ask(engine, chat("a b " * 150_000))[0].finish == "too_long",
        )
