"""Rewards that a training program can import by name."""

import random


def by_kind(completion, kind):
    return {"right": 1.0, "wrong": -1.0}.get(kind) or random.choice([1.0, -1.0])
