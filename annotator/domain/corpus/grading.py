"""Grading the final answers of imported solutions, which quotas and filters need."""

from collections import Counter

from django.contrib.auth.models import User
from django.db.models import QuerySet

from annotator.domain.errors import Conflict
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.models.corpus import Solution
from annotator.models.jobs import Job
from annotator.models.people import Project
from learning.answers import grade_solution

BATCH = 200


def _list_ungraded(project: Project) -> QuerySet[Solution]:
    ungraded = project.solutions.filter(final_answer_correct=None, retired=False, unfinished=False)
    return ungraded.exclude(problem__reference_answer="")


def start_grading(project: Project, by: User | None = None) -> Job:
    if not _list_ungraded(project).exists():
        raise Conflict("Every finished solution that has a reference answer is graded already.")
    return jobs.enqueue(grade_pool, project, kind="grade", by=by)


def grade_pool(run: Run) -> dict[str, int]:
    """A grade that came with the file stays. So does None, where the comparison cannot tell."""
    ungraded = _list_ungraded(run.project).order_by("pk")
    last, counts = run.job.checkpoint.get("last", 0), Counter(run.job.checkpoint.get("counts", {}))
    total = counts.total() + ungraded.filter(pk__gt=last).count()
    columns = ("pk", "final_answer", "trace", "steps", "problem__reference_answer")
    while rows := list(ungraded.filter(pk__gt=last).values_list(*columns)[:BATCH]):
        grades = {
            pk: grade_solution(f"\\boxed{{{answer}}}" if answer else trace or "\n".join(steps), reference)
            for pk, answer, trace, steps, reference in rows
        }
        counts.update({True: "right", False: "wrong", None: "unknown"}[grade] for grade in grades.values())
        last = rows[-1][0]
        with run.writing():
            for grade in (True, False):
                ids = [pk for pk in grades if grades[pk] is grade]
                Solution.objects.filter(pk__in=ids).update(final_answer_correct=grade)
            run.save(last=last, counts=dict(counts))
        run.progress(counts.total() / max(total, 1), "Grading final answers")
    return {name: counts[name] for name in ("right", "wrong", "unknown")}
