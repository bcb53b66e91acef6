from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from annotator.domain.access import Access
from annotator.domain.rounds.estimates import Scoring, advise_splits, estimate_round
from annotator.domain.rounds.launching import MAX_BUDGET, launch_round
from annotator.models.people import Role
from annotator.views.base import P, posted, project_view, read_filters, refusals_on
from annotator.views.charts import Chart, Point, Series
from annotator.views.launch_form import LaunchForm

USUAL_BUDGET = 1_000


class AdviceForm(forms.Form):
    labels = forms.IntegerField(label="Labels that you can still pay for", min_value=1, max_value=MAX_BUDGET)


@project_view(Role.ADMIN, "GET", "POST")
def launch(request: HttpRequest, access: Access) -> HttpResponse:
    form = LaunchForm(access.project, posted(request), request.GET)
    if form.is_valid():
        with refusals_on(form):
            return redirect(launch_round(access.project, **form.plan(), by=access.user))
    advice_form = AdviceForm({"labels": request.GET.get("labels", USUAL_BUDGET)})
    advice = advise_splits(access.project, read_filters(advice_form).get("labels", USUAL_BUDGET))
    return render(request, "rounds/launch.html", {"form": form, "advice_form": advice_form, "advice": advice})


@project_view(Role.ADMIN)
def estimate(request: HttpRequest, access: Access) -> HttpResponse:
    """What the launch form, as it is now filled in, would cost."""
    form, context = LaunchForm(access.project, request.GET, {}), {}
    if form.is_valid():
        with refusals_on(form):
            found = estimate_round(access.project, **form.plan())
            context = {"estimate": found, "plan": form.plan(), "chart": _chart_scores(found.scoring)}
    return render(request, "rounds/estimate.html", {"form": form, **context})


def _chart_scores(scoring: Scoring | None) -> Chart | None:
    if scoring is None or scoring.cut is None:
        return None
    bars = [Point(f"{bin.up_to:.2f}", bin.solutions) for bin in scoring.histogram]
    under = 1 + sum(bin.up_to < scoring.cut - 1e-9 for bin in scoring.histogram)
    return Chart(
        f"How sure {scoring.verifier} is",
        x="Consistency, up to",
        y="Solutions (log scale)",
        series=[Series("Up to the cut", bars[:under]), Series("Above it", bars[under:], "muted")],
        kind="bar",
        log=True,
        cut=Point(bars[under - 1].x, 0, note=f"Cut at {scoring.cut:.2f}"),
        note=f"The {scoring.uncertain:,} least consistent are queued, with {scoring.confident:,} confident ones.",
    )


urlpatterns = [
    path(f"{P}rounds/launch/", launch, name="launch"),
    path(f"{P}rounds/launch/estimate/", estimate, name="estimate"),
]
