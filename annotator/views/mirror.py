from typing import Any

import msgspec
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from annotator.domain.access import Access
from annotator.domain.mirror import assessments, critiques, mirror_training
from annotator.models.people import Project, Role
from annotator.models.verifiers import Verifier
from annotator.views.base import P, paginate, posted, project_view, refusals_on
from annotator.views.charts import Chart, Point, Series
from annotator.views.model_jobs import ModelJobForm, prompt_field
from learning.answering import SAMPLES
from learning.mirror.abstention import Comparison, Curve
from learning.training.settings import PRESETS


class TrainForm(ModelJobForm):
    basic = ("model", "name", "preset")

    pilot = token_cap = None  # type: ignore[assignment]
    name = forms.SlugField(label="Name of the result", max_length=80)
    preset = forms.ChoiceField(
        choices=[("", "To suit the machine"), *((name, name) for name in PRESETS)], required=False
    )
    settings = forms.JSONField(
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text='Changes to the preset, such as {"dapo": {"steps": 40}}.',
    )
    max_tokens = forms.IntegerField(label="Longest output, in tokens", initial=mirror_training.MAX_TOKENS)

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        preset, changes = data.pop("preset", ""), data.get("settings") or {}
        return data | {"settings": {"preset": preset} | changes if isinstance(changes, dict) else changes}


class TrainSolverForm(TrainForm):
    prompt = prompt_field("It holds {{problem}}. Empty asks for steps and a boxed answer.")


class TrainMirrorForm(TrainForm):
    prompt = prompt_field("The verifier's prompt. Empty for the default of its kind.")


class AssessForm(forms.Form):
    verifier = forms.ModelChoiceField(Verifier.objects.none(), to_field_name="name", empty_label=None)
    checks = forms.IntegerField(label="Checks a solution", initial=SAMPLES)
    beta = forms.FloatField(label="β", required=False, help_text="Empty for 0.15 with Mirror and 0 with OPV.")
    limit = forms.IntegerField(label="Most problems a split", initial=assessments.PROBLEMS)
    token_cap, pilot = ModelJobForm.base_fields["token_cap"], ModelJobForm.base_fields["pilot"]

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__(data)
        self.fields["verifier"].queryset = project.verifiers.order_by("-pk")  # type: ignore[attr-defined]


@project_view(Role.ADMIN, "GET", "POST")
def overview(request: HttpRequest, access: Access) -> HttpResponse:
    project = access.project
    form = AssessForm(project, posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(assessments.start_assessment(**form.cleaned_data, by=access.user))
    sets = project.critique_sets.select_related("critic", "job").order_by("-pk")
    context = {
        "form": form,
        "sets": paginate(request, sets, 20, key="sets"),
        "page": paginate(request, assessments.list_assessments(project).order_by("-pk"), 20),
        "promoted": assessments.promoted(project),
        "has_verifiers": project.verifiers.exists(),
    }
    return render(request, "mirror/overview.html", context)


@project_view(Role.ADMIN, "GET", "POST")
def train_solver(request: HttpRequest, access: Access) -> HttpResponse:
    form = TrainSolverForm(access.project, posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(mirror_training.start_solver_training(**form.cleaned_data, by=access.user))
    lead = "RL rewards right final answers on the training problems. Its rollouts join the pool."
    return render(request, "mirror/start.html", {"form": form, "action": "Train a solver", "lead": lead})


@project_view(Role.ADMIN, "GET", "POST")
def train_verifier(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    found = critiques.find_set(access.project, id)
    form = TrainMirrorForm(access.project, posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(
                mirror_training.start_verifier_training(**form.cleaned_data, critiques=found, by=access.user)
            )
    lead = f"The model learns the kept critiques of set {found.pk}, with no reference in its prompt."
    return render(request, "mirror/start.html", {"form": form, "action": "Train a verifier", "lead": lead})


@project_view(Role.ADMIN, "GET", "POST")
def assessment(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    found = assessments.find_assessment(access.project, id)
    if request.method == "POST":
        assessments.promote_assessed(found)
        messages.success(request, f"{found.verifier} is promoted.")
        return redirect(request.path)
    context: dict[str, Any] = {"assessment": found, "current": assessments.is_current(found)}
    if found.comparison:
        comparison = msgspec.convert(found.comparison, Comparison)
        rows = [
            ("Majority", comparison.majority.always),
            ("Majority, abstaining on a low vote share", comparison.majority.chosen),
            ("Weighted", comparison.weighted.always),
            ("Weighted, abstaining", comparison.weighted.chosen),
        ]
        context |= {"comparison": comparison, "rows": rows, "chart": chart_coverage(comparison)}
    return render(request, "mirror/assessment.html", context)


def chart_coverage(comparison: Comparison) -> Chart:
    def points(curve: Curve) -> list[Point]:
        # Thresholds that answer the same problems are one point, named by the lowest.
        distinct = {point.coverage: point for point in reversed(curve.points)}.values()
        return [
            Point(100 * point.coverage, 100 * point.precision, note=f"τ = {point.tau:g}")
            for point in distinct
            if point.precision is not None
        ]

    series = [
        Series("Weighted", points(comparison.weighted)),
        Series("Majority", points(comparison.majority), "muted"),
    ]
    return Chart(
        "Accuracy against coverage", "Problems answered (%)", "Accuracy on those answered (%)", series
    )


urlpatterns = [
    path(f"{P}mirror/", overview, name="mirror"),
    path(f"{P}mirror/solver/", train_solver, name="train-solver"),
    path(f"{P}mirror/sets/<int:id>/train/", train_verifier, name="train-mirror"),
    path(f"{P}mirror/assessments/<int:id>/", assessment, name="assessment"),
]
