from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from annotator.domain.access import Access, access_project
from annotator.domain.corpus import faithfulness, summaries
from annotator.models.people import Role
from annotator.views.base import P, paginate, posted, project_view, refusals_on
from annotator.views.model_jobs import ModelJobForm, split_field
from learning.records import find_reasoning
from learning.summaries import ATTEMPTS, SAMPLING


class SummarizeForm(ModelJobForm):
    basic = ("model", "limit", "retry", "pilot")

    limit = forms.IntegerField(
        label="Traces",
        required=False,
        help_text="How many to draw at random. Empty for all.",
    )
    retry = forms.BooleanField(label="Try the traces that were set aside", required=False)
    split = split_field()
    attempts = forms.IntegerField(initial=ATTEMPTS)
    max_tokens = forms.IntegerField(label="Longest summary, in tokens", initial=SAMPLING.max_tokens)


class JudgeForm(forms.Form):
    note = forms.CharField(
        label="What did it add, drop or repair?",
        widget=forms.Textarea({"rows": 2}),
        required=False,
        max_length=2000,
    )


class RedoForm(forms.Form):
    reason = forms.CharField(
        label="What is wrong with it?", widget=forms.Textarea({"rows": 2}), max_length=2000
    )


@project_view(Role.REVIEWER, "GET", "POST")
def summary_list(request: HttpRequest, access: Access) -> HttpResponse:
    project = access.project
    form = SummarizeForm(project, posted(request))
    if request.method == "POST":
        access_project(access.user, project.slug, Role.ADMIN)
    if form.is_valid():
        with refusals_on(form):
            return redirect(summaries.start_summaries(**form.cleaned_data, by=access.user))
    state = request.GET.get("state", "")
    page = paginate(request, summaries.list_summaries(project, state).order_by("-pk"))
    context = {
        "form": form,
        "counts": summaries.count_traces(project),
        "summarizers": faithfulness.describe_summarizers(project.solutions.all()),
        "state": state,
        "states": summaries.STATES,
        "page": page,
        "rows": [(summary, summaries.FAULTS.get(summary.fault)) for summary in page],
    }
    return render(request, "traces/summaries.html", context)


@project_view(Role.REVIEWER, "POST")
def draw(request: HttpRequest, access: Access) -> HttpResponse:
    return _next_summary(request, access)


def _next_summary(request: HttpRequest, access: Access) -> HttpResponse:
    if drawn := faithfulness.draw_summary(access.project, access.user):
        return redirect(drawn)
    messages.info(request, "No summary is left to check.")
    return redirect("traces", access.project.slug)


@project_view(Role.REVIEWER, "GET", "POST")
def summary_page(request: HttpRequest, access: Access, solution_id: int) -> HttpResponse:
    summary = summaries.find_summary(access.project, solution_id)
    judging = "faithful" in request.POST
    judge, redo = (
        JudgeForm(request.POST if judging else None),
        RedoForm(None if judging else posted(request)),
    )
    if judge.is_valid():
        with refusals_on(judge):
            faithfulness.judge_summary(
                summary, access.user, request.POST["faithful"] == "yes", **judge.cleaned_data
            )
            return _next_summary(request, access)
    if redo.is_valid():
        with refusals_on(redo):
            summaries.redo_summary(summary.solution, **redo.cleaned_data, by=access.user)
            messages.success(request, "The summary is withdrawn, and a new version is being written.")
            return redirect(summary)
    failure = summaries.set_aside(access.project).filter(solution=summary.solution).first()
    context = {
        "summary": summary,
        "solution": summary.solution,
        "trace": find_reasoning(summary.solution.trace),
        "failure": failure,
        "fault": failure and summaries.FAULTS[failure.fault],
        "judge": judge
        if judging or (summary.drawn_for_id == access.user.pk and summary.faithful is None)
        else None,
        "redo": redo,
    }
    return render(request, "traces/summary.html", context)


urlpatterns = [
    path(f"{P}traces/", summary_list, name="traces"),
    path(f"{P}traces/draw/", draw, name="draw-summary"),
    path(f"{P}traces/<int:solution_id>/", summary_page, name="summary"),
]
