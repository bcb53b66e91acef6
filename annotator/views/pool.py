from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from annotator.domain.access import Access
from annotator.domain.corpus import grading, pool, summaries
from annotator.domain.errors import Conflict
from annotator.domain.labeling.labels import label_history
from annotator.models.corpus import Split
from annotator.models.people import Role
from annotator.views.base import P, paginate, project_view

ANY = [("", "Any")]


class ProblemFilters(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=500, widget=forms.SearchInput)
    split = forms.ChoiceField(choices=[*ANY, *Split.choices], required=False)
    subset = forms.CharField(required=False, widget=forms.TextInput({"size": 12}))
    after = forms.IntegerField(required=False, min_value=0, max_value=2**62)


class SolutionFilters(ProblemFilters):
    generator = forms.CharField(required=False, widget=forms.TextInput({"size": 12}))
    state = forms.ChoiceField(choices=[*ANY, *pool.STATES.items()], required=False)
    final_answer_correct = forms.NullBooleanField(
        label="Final answer", widget=forms.Select(choices=[*ANY, ("true", "Right"), ("false", "Wrong")])
    )


@project_view(Role.ADMIN)
def browse(request: HttpRequest, access: Access, noun: str) -> HttpResponse:
    shape, search = {
        "solutions": (SolutionFilters, pool.browse_solutions),
        "problems": (ProblemFilters, pool.browse_problems),
    }[noun]
    form = shape(request.GET)
    context: dict[str, Any] = {"form": form, "noun": noun, "rows_template": f"pool/{noun}.html"}
    if form.is_valid():
        filters = {name: value for name, value in form.cleaned_data.items() if value not in ("", None)}
        context |= {"found": search(access.project, **filters), "filtered": bool(filters)}
    return render(request, "pool/browse.html", context)


@project_view(Role.ADMIN)
def solution_page(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    solution = pool.find_with_label(access.project, id)
    context = {
        "solution": solution,
        "problem": solution.problem,
        "labels": label_history(solution),
        "cases": solution.cases.select_related("round").order_by("-pk"),
        "summarized": summaries.is_summary(solution),
    }
    return render(request, "pool/solution.html", context)


@project_view(Role.ADMIN)
def problem_page(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    problem = pool.find_problem(access.project, id)
    page = paginate(request, pool.list_solutions_of(problem))
    return render(request, "pool/problem.html", {"problem": problem, "page": page})


@project_view(Role.ADMIN, "POST")
def grade(request: HttpRequest, access: Access) -> HttpResponse:
    try:
        return redirect(grading.start_grading(access.project, access.user))
    except Conflict as nothing_to_do:
        messages.info(request, str(nothing_to_do))
        return redirect("pool", access.project.slug)


urlpatterns = [
    path(f"{P}pool/grade/", grade, name="grade"),
    path(f"{P}pool/", browse, {"noun": "solutions"}, name="pool"),
    path(f"{P}pool/<int:id>/", solution_page, name="solution"),
    path(f"{P}pool/problems/", browse, {"noun": "problems"}, name="problems"),
    path(f"{P}pool/problems/<int:id>/", problem_page, name="problem"),
]
