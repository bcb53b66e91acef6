"""How busy the sampler keeps a mock server with fixed slots and uneven latency.

python -m benchmarks.slots [Selection | Evaluation | Audit | Voting ...]

A sample holds one of 32 slots for a log-normal time (median 80 ms, one in 100 over 500 ms). The figure is the
slots' busy time over the whole run, its start and its last stragglers included.
"""

import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from learning import answering
from learning.auditing import audit
from learning.engines import open_engine
from learning.records import Record
from learning.sampling import predict
from learning.selection import select_cases
from learning.types import Solution, Verifier
from tests.scripted import MockServer, boxed, mock_server

SLOTS = 32


class SlottedServer(MockServer):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.slots, self.held = ThreadPoolExecutor(SLOTS), []

    def generate(self, body):
        list(self.slots.map(self.hold, range(body["seed"], body["seed"] + body["n"])))
        return super().generate(body)

    def hold(self, seed):
        start = time.monotonic()
        time.sleep(0.08 * random.Random(f"latency {seed}").lognormvariate(0, 0.8))
        self.held.append(time.monotonic() - start)


def script(prompt, seed):
    pass_rate = random.Random(prompt).betavariate(0.6, 0.3)
    return boxed(-1 if random.Random(seed).random() < pass_rate else seed % 4)


def solutions(count):
    return [Solution(str(i), ("step",) * 4) for i in range(count)]


def problems(count):
    draw = random.Random(0)
    return [
        [Record(problem=str(i), steps=(str(j),) * 4, final_answer=draw.choice("111123")) for j in range(8)]
        for i in range(count)
    ]


WORK = {
    "Selection": lambda engine, verifier: select_cases(engine, verifier, solutions(5000), 250),
    "Evaluation": lambda engine, verifier: predict(engine, verifier, solutions(800)),
    "Audit": lambda engine, verifier: list(audit(engine, verifier, enumerate(solutions(1000)))),
    "Voting": lambda engine, verifier: list(answering.vote(engine, verifier, problems(130))),
}

if __name__ == "__main__":
    os.environ.pop("MISSTEP_CONCURRENCY", None)
    for name in sys.argv[1:] or WORK:
        with mock_server(script, server_class=SlottedServer) as server, open_engine(server.model) as engine:
            start = time.monotonic()
            WORK[name](engine, Verifier(server.model))
            seconds = time.monotonic() - start
        busy = sum(server.held) / SLOTS / seconds
        print(f"{name}: {busy:.1%} busy over {seconds:.1f} s and {server.samples:,} samples", flush=True)
