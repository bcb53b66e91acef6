"""Reviewers compare a random sample of summaries with their traces."""

import random
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from annotator.domain.corpus.summaries import redo_summary
from annotator.domain.errors import Conflict, Forbidden, Refused
from annotator.domain.labeling.timesheets import log_work
from annotator.domain.people.people import lock_project
from annotator.models.corpus import Solution
from annotator.models.people import Project
from annotator.models.traces import Summary
from learning.metrics import wilson_interval
from learning.records import make_storable

LONGEST_CHECK_SECONDS = 1800


class Summarizer(NamedTuple):
    """`low` and `high` bound the faithful share at 95%, in percent."""

    name: str
    source: str
    summaries: int
    faithful: int
    reviewed: int
    low: float
    high: float


@transaction.atomic
def draw_summary(project: Project, user: User) -> Summary | None:
    """The reviewer's unjudged summary, else a new one at random. Skipping the hard ones would bias the share."""
    lock_project(project)  # Or two reviewers could draw the same summary.
    if held := project.summaries.filter(drawn_for=user, faithful=None).first():
        return held
    undrawn = project.summaries.filter(fault="", drawn_for=None, solution__retired=False)
    if not (count := undrawn.count()):
        return None
    summary = undrawn.order_by("pk")[random.randrange(count)]
    summary.drawn_for, summary.drawn_at = user, timezone.now()
    summary.save(update_fields=["drawn_for", "drawn_at"])
    return summary


@transaction.atomic
def judge_summary(summary: Summary, user: User, faithful: bool, note: str = "") -> None:
    """Safe to repeat. An unfaithful summary is redone."""
    summary = Summary.objects.select_for_update(no_key=True).get(pk=summary.pk)
    if summary.drawn_for != user or summary.drawn_at is None:
        raise Forbidden("Only a summary that was drawn for you at random can be judged.")
    if summary.faithful is not None:
        if summary.faithful != faithful:
            raise Conflict("You have already judged this summary the other way.")
        return
    if not faithful and not note.strip():
        raise Refused("Say what the summary added, dropped or repaired.", field="note")
    summary.faithful, summary.note = faithful, make_storable(note.strip())
    summary.save(update_fields=["faithful", "note"])
    seconds = (timezone.now() - summary.drawn_at).total_seconds()
    log_work(summary.project, user, "summary check", min(seconds, LONGEST_CHECK_SECONDS))
    if not faithful and not summary.solution.retired:
        redo_summary(summary.solution, summary.note, user)


def describe_summarizers(solutions: QuerySet[Solution]) -> list[Summarizer]:
    """The models that summarized these solutions.

    The faithful share is over all of a model's summaries: those found unfaithful are in no later set.
    """
    passed = Summary.objects.filter(fault="")
    written = dict(passed.filter(solution__in=solutions).values_list("model").annotate(Count("pk")))
    judged = (
        passed.filter(model__in=written)
        .values_list("model", "model__name", "model__source")
        .annotate(hits=Count("pk", filter=Q(faithful=True)), reviewed=Count("faithful"))
        .order_by("model__name")
    )
    return [
        Summarizer(
            name,
            source,
            written[model],
            hits,
            reviewed,
            *(100 * end for end in wilson_interval(hits, reviewed)),
        )
        for model, name, source, hits, reviewed in judged
    ]
