"""The tables and their constraints. Import a table from its own module."""

from annotator.models import (  # noqa: F401
    audit_log,
    bench,
    corpus,
    jobs,
    labeling,
    mirror,
    notices,
    people,
    rounds,
    traces,
    verifications,
    verifiers,
)
