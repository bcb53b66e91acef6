"""The outcome reward of a verification."""

import random

from learning.types import CORRECT, Completion
from learning.verdicts import read_verification

FIRST_ERROR = f"{__name__}:reward_first_error"
AT_RANDOM = f"{__name__}:reward_at_random"


def reward_first_error(completion: Completion, label: int, steps: int, decay: float) -> float:
    """-1 for no verdict, or one that is wrong about whether there is an error. Else it decays with distance."""
    verdict = read_verification(completion, 0, steps).verdict
    if verdict is None or (verdict == CORRECT) != (label == CORRECT):
        return -1.0
    return decay ** abs(verdict - label)


def reward_at_random(completion: Completion) -> float:
    """For a rehearsal, where every group must differ whatever the model writes."""
    return random.random()
