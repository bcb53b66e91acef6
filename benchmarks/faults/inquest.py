"""What is left once the faults have stopped."""

import json
import sys
import time


def conclude(machine, team, patience, **known):
    """Let the work end, print what was counted, and exit with 1 if anything was lost or doubled."""
    team.launching, deadline = False, time.monotonic() + patience
    # Twice in a row, since a launch may still have been on its way.
    while time.monotonic() < deadline and not all(machine.wait(0.5) or _has_settled() for _ in range(2)):
        pass
    team.finished.set()
    figures, faults = _inspect(team)
    print(json.dumps({**known, **figures, "faults": faults}, indent=1))
    if any(faults.values()):
        sys.exit(1)


def _has_settled():
    from django.db import DatabaseError, InterfaceError, connection

    from annotator.models.jobs import Job
    from annotator.models.rounds import Round

    try:
        return not (
            Round.objects.exclude(state="done").exists() or Job.objects.exclude(state="succeeded").exists()
        )
    except (DatabaseError, InterfaceError):
        connection.close()
        return False


def _inspect(team):
    """What the database holds, against what the team was told. Returns the figures, and the faults."""
    from django.db.models import Count, Q, Sum

    from annotator.models.corpus import Problem
    from annotator.models.jobs import Job
    from annotator.models.labeling import Annotation, Case
    from annotator.models.rounds import Round
    from annotator.models.verifiers import Verifier

    rows = list(Annotation.objects.values("assignment", "first_error", "explanation"))
    stored = {row.pop("assignment"): row for row in rows}
    seated = Q(assignments__kind="seat", assignments__state__in=["held", "answered"])
    trained = Verifier.objects.exclude(parent=None)
    imported = [
        Problem.objects.filter(statement__startswith=f"Import {turn},").count() for turn in team.imports
    ]
    faults = {
        "annotations lost": sum(stored.get(key) != answer for key, answer in team.answers.items()),
        "annotations doubled": len(rows) - len(stored),
        "fourth seats": Case.objects.annotate(n=Count("assignments", filter=seated)).filter(n__gt=3).count(),
        "agreed cases without a label": Case.objects.filter(state="agreed", labels=None).count(),
        "verifiers registered twice": trained.filter(round=None).count(),
        "rounds without their verifier": Round.objects.filter(train=True, trained=None).count(),
        "rounds not ended": Round.objects.exclude(state="done").count(),
        "imports not whole": sum(count != 500 for count in imported),
    }
    figures = {
        "annotations acknowledged": len(team.answers),
        "imports acknowledged": len(team.imports),
        "rounds": Round.objects.count(),
        "verifiers trained": trained.count(),
        "jobs": Job.objects.count(),
        "attempts": Job.objects.aggregate(n=Sum("attempt"))["n"],
        "replies by status": dict(team.statuses),
        "outage messages": team.outages,
        "errors of failed jobs": team.job_errors,
        **team.counts,
    }
    return figures, faults
