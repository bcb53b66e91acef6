from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse

from annotator.domain.access import Access, access_project
from annotator.domain.corpus import decontamination
from annotator.models.people import Role
from annotator.models.traces import Match
from annotator.views.base import P, paginate, posted, project_view, refusals_on
from learning.decontamination import THRESHOLD


class CheckForm(forms.Form):
    file = forms.FileField(
        label="Add a benchmark",
        required=False,
        help_text="Any file that an import reads. Without one, the pool is checked against those already here.",
    )
    column = forms.CharField(
        label="The column of its problems", required=False, help_text="Only where it has an unusual name."
    )
    threshold = forms.FloatField(
        label="Similarity threshold",
        initial=THRESHOLD,
        help_text="A lower one catches more, and wrongly flags more.",
    )
    exact_only = forms.BooleanField(
        label="Word-for-word copies only, with no embedding model", required=False
    )


@project_view(Role.REVIEWER, "GET", "POST")
def matches(request: HttpRequest, access: Access) -> HttpResponse:
    project = access.project
    last = decontamination.last_check(project)
    form = CheckForm(posted(request), request.FILES or None, initial=last.params if last else None)
    if request.method == "POST":
        access_project(access.user, project.slug, Role.ADMIN)
    if form.is_valid():
        with refusals_on(form):
            return redirect(decontamination.start_check(project, **form.cleaned_data, by=access.user))
    state = request.GET.get("state", Match.State.OPEN)
    context = {
        "form": form,
        "last": last,
        "benchmarks": project.benchmarks.order_by("name"),
        "counts": decontamination.count_matches(project),
        "state": state,
        # The least similar come first, since they are the likeliest to be wrongly flagged.
        "page": paginate(
            request, decontamination.list_matches(project, state).order_by("similarity", "pk"), 20
        ),
    }
    return render(request, "traces/decontamination.html", context)


@project_view(Role.REVIEWER, "POST")
def decide(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    match = decontamination.decide_match(access.project, id, request.POST.get("state", ""), access.user)
    if request.headers.get("HX-Request"):
        return render(request, "traces/match.html", {"match": match})
    return redirect(reverse("decontamination", args=[access.project.slug]))


@project_view(Role.ADMIN, "POST")
def remove(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    decontamination.remove_benchmark(access.project, id)
    return redirect("decontamination", access.project.slug)


urlpatterns = [
    path(f"{P}traces/decontamination/", matches, name="decontamination"),
    path(f"{P}matches/<int:id>/", decide, name="decide-match"),
    path(f"{P}benchmarks/<int:id>/remove/", remove, name="remove-benchmark"),
]
