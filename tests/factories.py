import re
from itertools import count

from annotator.domain.corpus.corpus import add_records
from learning.records import Record

FIRST_NUMBER = 1000
_numbers = count(FIRST_NUMBER)


def restart_numbers():
    global _numbers
    _numbers = count(FIRST_NUMBER)


def make_record(**fields):
    """A solution of four steps, to a problem that no other call in this test gives."""
    n = next(_numbers)
    steps = (
        f"Start from {n}.",
        f"Add 1 to get {n + 1}.",
        f"Add 1 to get {n + 2}.",
        f"The answer is {n + 2}.",
    )
    return Record(**{"id": f"s-{n}", "problem": f"What is {n} + 2?", "steps": steps, **fields})


def number_of(text):
    """Which of those problems a statement or a prompt holds."""
    return int(re.search(r"What is (\d+)", text)[1])


def add_solutions(project, n, split="train", labels="keep", **fields):
    """Add `n` solutions with these fields of `Record`, such as `label=2` or `steps=(), response="…"`."""
    last = project.solutions.order_by("pk").values_list("pk", flat=True).last() or 0
    add_records(project, [make_record(**fields) for _ in range(n)], split=split, labels=labels)
    return list(project.solutions.filter(pk__gt=last).select_related("problem").order_by("pk"))
