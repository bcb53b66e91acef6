"""SIGKILL the site's own programs at seeded moments, while simulated experts label and jobs run.

    python -m benchmarks.faults.kills [--broker valkey] [--kills 50] [--seed 0]
    python -m benchmarks.faults.kills --short

Only processes that descend from the drill are killed.
"""

import argparse
import random
import sys
from collections import Counter
from contextlib import ExitStack

from benchmarks.faults.inquest import conclude
from benchmarks.faults.machine import SIGNS, Machine, scratch_folder
from benchmarks.faults.team import gather_team

KILLS_A_STAGE = 3
TRAINER = "training process"


def strike(machine, team, kinds, count, seed, paced):
    """Each kind gets its share, and one that is not running at its moment waits for the next.

    When `paced`, only a few kills fall in each stage of a round, so that they reach every stage on any machine.
    """
    draw, done, stages = random.Random(seed), Counter(), Counter()
    plan = [kind for _ in range(count) for kind in draw.sample(kinds, len(kinds))][:count]
    while plan:
        machine.wait(draw.expovariate(1))
        # A training process takes steps for a small part of the time, so it is struck whenever it does.
        ready = [kind for kind in plan if kind == TRAINER and machine.is_stepping()]
        if not paced or stages[team.stage] < KILLS_A_STAGE:
            ready += [kind for kind in plan if kind != TRAINER]
        if kind := next((kind for kind in ready if machine.kill(kind, draw)), None):
            plan.remove(kind)
            done[kind] += 1
            stages[team.stage] += 1
            print(f"{done.total():3} of {count}: {kind}, in {team.stage}", file=sys.stderr)
    return done


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--broker", choices=["built-in", "valkey"], default="built-in")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--patience", type=float, default=900, help="seconds for the rounds to end afterwards"
    )
    parser.add_argument(
        "--short", action="store_true", help="two kills a kind, a scripted verifier, no training"
    )
    options = parser.parse_args()
    train = not options.short
    with scratch_folder() as scratch, ExitStack() as stack:
        machine = Machine(scratch, scratch / "home", options.broker == "valkey", silence=10 if train else 4)
        stack.callback(machine.close)
        team = gather_team(machine, stack, train)
        team.start()
        # The built-in broker is PostgreSQL itself.
        absent = {"broker": not machine.broker, TRAINER: not train}
        kinds = [kind for kind in SIGNS if not absent.get(kind)]
        count = options.kills if train else 2 * len(kinds)
        kills = strike(machine, team, kinds, count, options.seed, paced=train)
        conclude(machine, team, options.patience, broker=options.broker, kills=kills)


if __name__ == "__main__":
    main()
