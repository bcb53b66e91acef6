"""A tiny real verifier, trained once for all tests. It knows the format and little else."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import msgspec

from annotator.domain.corpus.corpus import add_records
from annotator.domain.verifiers import verifiers
from learning.practice.task import DIGITS, generate
from learning.records import Record

BRIEF = {
    "supervised": {"steps": 4},
    "dapo": {"steps": 2, "generation_batch": 4, "optimization_batch": 2, "micro_batch": 8},
}


@cache
def tiny_verifier():
    from learning.practice.tiny import QUICK, train_verifier

    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return train_verifier(Path(folder), steps=QUICK)


def register_tiny(project, name="start"):
    spec = tiny_verifier()
    sampling = msgspec.to_builtins(spec.sampling)
    return verifiers.add_verifier(project, name, spec.model.name, prompt=spec.prompt, sampling=sampling)


def add_practice(project, **counts):
    """Add so many labelled solutions to each split, and return them by split."""
    worked = iter(generate(DIGITS, sum(counts.values()), seed=0))
    added = {split: [next(worked) for _ in range(count)] for split, count in counts.items()}
    for split, rows in added.items():
        add_records(project, [msgspec.convert(row.record(""), Record) for row in rows], split=split)
    return added
