"""Three experts and a reviewer, simulated from a known label."""

import random

from learning.agreement import SEATS, agree, is_ambiguous
from learning.records import Record
from learning.training.rft import Labelled
from learning.types import CORRECT


def label_case(key: int, record: Record, error_rate: float, seed: int) -> Labelled:
    """An expert who errs gives any other answer, and no explanation. The reviewer of a dispute never errs.

    The votes depend on the case and the seed alone, so every strategy meets the same experts.
    """
    assert record.label is not None
    draw = random.Random(f"experts {seed} {key}")
    wrong = [index for index in range(CORRECT, len(record.steps)) if index != record.label]
    votes = [draw.choice(wrong) if draw.random() < error_rate else record.label for _ in range(SEATS)]
    agreed = agree(votes)
    label = record.label if agreed is None else agreed
    explanation = record.explanation if label == record.label else ""
    return Labelled(key, record.to_solution(), label, explanation, is_ambiguous(votes))
