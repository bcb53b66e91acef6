"""Reviewers' pages, and the comparison that ends a calibration round."""

import time
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Page
from django.db.models import QuerySet
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse

from annotator.domain.access import Access
from annotator.domain.corpus.summaries import is_summary
from annotator.domain.labeling import gold, labels, panels, reviews
from annotator.domain.labeling.entries import check_text
from annotator.models.corpus import Solution
from annotator.models.labeling import Case, Label
from annotator.models.people import Role
from annotator.views.base import P, paginate, posted, project_view, refusals_on
from learning.types import CORRECT

CASE_ROW = ("id", "state", "reported", "votes", "kind", "round__number")
ON_A_CASE = ("adjudicate", "advise", "exclude", "refer", "dismiss")


class DecisionForm(forms.Form):
    action = forms.ChoiceField(choices=[(name, name) for name in ("correct", *ON_A_CASE)])
    first_error = forms.IntegerField(required=False)
    reason = forms.Field(required=False, widget=forms.Textarea({"rows": 2}))
    experts = forms.IntegerField(required=False, initial=1, min_value=1)
    replaces = forms.IntegerField(required=False, widget=forms.HiddenInput)
    opened = forms.FloatField(initial=time.time, widget=forms.HiddenInput)


@project_view(Role.REVIEWER)
def disputes(request: HttpRequest, access: Access) -> HttpResponse:
    queue = request.GET.get("queue", "")
    page = _page(request, reviews.list_queue(access.project, access.user, queue), *CASE_ROW)
    return render(request, "quality/disputes.html", {"page": page, "queue": queue})


def _page(request: HttpRequest, rows: QuerySet[Any], *fields: str) -> "Page[Any]":
    """Counting and skipping read ids alone. Only the rows shown are joined to their problems."""
    page = paginate(request, rows.values_list("pk", flat=True))
    shown = rows.model.objects.filter(pk__in=list(page.object_list)).order_by(*rows.query.order_by)
    page.object_list = shown.values(*fields, problem=Left("solution__problem__statement", 300))
    return page


@project_view(Role.REVIEWER)
def label_list(request: HttpRequest, access: Access) -> HttpResponse:
    found = labels.list_labels(
        access.project,
        source=check_text("source", request.GET.get("source", "")),
        gold=True if request.GET.get("gold") else None,
        external_id=check_text("id", request.GET.get("id", "")),
    )
    page = _page(request, found, "solution", "solution__external_id", "first_error", "source", "gold")
    context = {"page": page, "queue": "labels", "sources": Label.Source.values}
    return render(request, "quality/labels.html", context)


@project_view(Role.REVIEWER, "GET", "POST")
def case_page(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    case = reviews.find_case(access.project, id)
    return _review(request, access, case.solution, case)


@project_view(Role.REVIEWER, "GET", "POST")
def label_page(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    solution = labels.find_solution(access.project, id)
    return _review(request, access, solution, solution.cases.order_by("pk").last())


def _review(request: HttpRequest, access: Access, solution: Solution, case: Case | None) -> HttpResponse:
    history = list(labels.label_history(solution))
    label = next((label for label in history if label.current), None)
    initial = {"first_error": label.first_error, "replaces": label.pk} if label else {}
    form = DecisionForm(posted(request), initial=initial)
    if form.is_valid():
        with refusals_on(form):
            messages.success(request, _decide(access, solution, case, **form.cleaned_data))
            return redirect(_next_page(request, access, case))
    context = {
        **_panel(solution, case, label),
        "form": form,
        "history": history,
        "reports": panels.list_reports(case) if case else [],
        "in_review": case and case.state in Case.IN_REVIEW,
        "stuck": case and reviews.is_stuck(case),
        "own": reviews.has_labelled(access.user, solution),
        "is_summary": is_summary(solution),
    }
    context["choosing"] = not context["own"] and (
        label or context["in_review"] or (case and case.state == "excluded")
    )
    return render(request, "quality/review.html", context)


def _decide(access: Access, solution: Solution, case: Case | None, action: str, **typed: Any) -> str:
    user, index, reason = access.user, typed["first_error"], typed["reason"] or ""
    seconds = max(time.time() - typed["opened"], 0)
    if case is None or action == "correct":
        reviews.correct_label(user, solution, index, reason, typed["replaces"], seconds)
        return "The label is corrected. The earlier one stays in its history."
    if action == "adjudicate":
        reviews.adjudicate(user, case, index, reason, seconds)
        return f"Case {case.pk} has its label."
    if action == "advise":
        reviews.ask_for_advice(user, case, typed["experts"] or 1, seconds)
        return f"Case {case.pk} is offered to more experts. It stays in this queue meanwhile."
    if action == "exclude":
        reviews.exclude_case(user, case, reason, seconds)
        return f"Case {case.pk} is excluded."
    if action == "refer":
        reviews.refer_case(user, case, seconds)
        return f"Case {case.pk} now waits for a reviewer."
    reviews.dismiss_reports(user, case, seconds)
    return f"The report on case {case.pk} is dismissed."


def _next_page(request: HttpRequest, access: Access, case: Case | None) -> str:
    """One who came from a queue goes on to its next case. Anyone else sees what they did."""
    queue, slug = request.GET.get("queue"), access.project.slug
    if case is None or queue not in ("", *reviews.QUEUES):
        return request.path
    following = reviews.list_queue(access.project, access.user, queue).filter(pk__gt=case.pk).first()
    url = reverse("case", args=[slug, following.pk]) if following else reverse("disputes", args=[slug])
    return f"{url}?queue={queue}"


def _panel(solution: Solution, case: Case | None, label: Label | None) -> dict[str, Any]:
    """A row for each step and a last one for "correct", each with the answers that chose it."""
    opinions = panels.list_opinions(case) if case else []
    rows = [
        {
            "index": index,
            "text": text,
            "opinions": [opinion for opinion in opinions if opinion.first_error == index],
            "tolerated_by": [opinion.expert for opinion in opinions if index in opinion.tolerable],
        }
        for index, text in [*enumerate(solution.steps), (CORRECT, "")]
    ]
    return {"solution": solution, "case": case, "label": label, "rows": rows}


@project_view(Role.ADMIN, "POST")
def switch_gold(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    gold.mark_gold(labels.find_solution(access.project, id), bool(request.POST.get("gold")))
    return redirect("label", access.project.slug, id)


@project_view(Role.EXPERT)
def comparisons(request: HttpRequest, access: Access) -> HttpResponse:
    page = _page(request, panels.list_comparisons(access.member), *CASE_ROW)
    return render(request, "quality/comparisons.html", {"page": page})


@project_view(Role.EXPERT)
def comparison(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    case = panels.find_comparison(access.member, id)
    context = _panel(case.solution, case, case.solution.labels.filter(current=True).first())
    context["following"] = panels.list_comparisons(access.member).filter(pk__gt=id).first()
    return render(request, "quality/comparison.html", context)


urlpatterns = [
    path(f"{P}review/", disputes, name="disputes"),
    path(f"{P}review/<int:id>/", case_page, name="case"),
    path(f"{P}review/labels/", label_list, name="labels"),
    path(f"{P}review/labels/<int:id>/", label_page, name="label"),
    path(f"{P}review/labels/<int:id>/gold/", switch_gold, name="label-gold"),
    path(f"{P}calibration/", comparisons, name="comparisons"),
    path(f"{P}calibration/<int:id>/", comparison, name="comparison"),
]
