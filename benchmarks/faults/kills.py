"""SIGKILL the site's own programs at seeded moments, while simulated experts label and jobs run.

    python -m benchmarks.faults.kills [--broker valkey] [--kills 60] [--seed 0]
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


def strike(machine, kinds, count, gap, seed):
    """Each kind gets its share. One that is not running at its moment waits for the next."""
    draw, done = random.Random(seed), Counter()
    plan = [kind for _ in range(count) for kind in draw.sample(kinds, len(kinds))][:count]
    while plan:
        machine.wait(draw.expovariate(1 / gap))
        if kind := next((kind for kind in plan if machine.kill(kind, draw)), None):
            plan.remove(kind)
            done[kind] += 1
            print(f"{done.total():3} of {count}: {kind}", file=sys.stderr)
    return done


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--broker", choices=["built-in", "valkey"], default="built-in")
    parser.add_argument("--kills", type=int, default=60)
    parser.add_argument("--gap", type=float, default=6, help="the mean seconds between two kills")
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
        absent = {"broker": not machine.broker, "training process": not train}
        kinds = [kind for kind in SIGNS if not absent.get(kind)]
        count, gap = (options.kills, options.gap) if train else (2 * len(kinds), 1)
        kills = strike(machine, kinds, count, gap, options.seed)
        conclude(machine, team, options.patience, broker=options.broker, kills=kills)


if __name__ == "__main__":
    main()
