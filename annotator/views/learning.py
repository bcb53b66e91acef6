"""What the verifiers have learned, and how two of them differ."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from annotator.domain.access import Access
from annotator.domain.labeling.labels import find_solution
from annotator.domain.verifiers import comparisons, curves
from annotator.domain.verifiers.verifiers import find_verifier
from annotator.models.corpus import Split
from annotator.models.jobs import Job
from annotator.models.people import Project, Role
from annotator.models.verifiers import Verifier
from annotator.views.base import P, choice_filter, paginate, project_view, read_filters
from annotator.views.charts import Chart, Point, Series


class VerifierChoices(forms.Form):
    """Filters whose `verifier_fields` name one of the project's verifiers, with defaults where none is given."""

    verifier_fields: tuple[str, ...]

    def __init__(self, request: HttpRequest, verifiers: dict[str, Verifier], **defaults: Any) -> None:
        super().__init__({"split": Split.VALIDATION.value, **defaults} | request.GET.dict())
        for name in self.verifier_fields:
            field = self.fields[name]
            assert isinstance(field, forms.ChoiceField)
            field.choices = [(key, key) for key in verifiers]


class LearningFilters(VerifierChoices):
    verifier_fields = ("verifier",)

    verifier = forms.ChoiceField()
    split = forms.ChoiceField(choices=Split.choices)


class CompareFilters(VerifierChoices):
    verifier_fields = ("new", "old")

    new = forms.ChoiceField(label="Verifier")
    old = forms.ChoiceField(label="Against")
    split = forms.ChoiceField(choices=Split.choices)
    right = choice_filter(
        [("new", "The first"), ("old", "The second"), ("neither", "Neither")], label="Who is right"
    )


def _list_verifiers(project: Project) -> dict[str, Verifier]:
    """Newest first."""
    return {own.name: own for own in project.verifiers.filter(kind=Verifier.Kind.OPV).order_by("-pk")}


@project_view(Role.ADMIN)
def learning(request: HttpRequest, access: Access) -> HttpResponse:
    project, verifiers = access.project, _list_verifiers(access.project)
    form = LearningFilters(request, verifiers, verifier=next(iter(verifiers), ""))
    chosen = read_filters(form)
    verifier, split = verifiers.get(chosen.get("verifier", "")), chosen.get("split", "")
    context = {
        "form": form,
        "verifier": verifier,
        "f1": chart_f1(curves.list_measured(project)),
        "positions": _chart_positions(curves.count_positions(project, verifier, split), verifier, split),
        "curves": chart_curves(verifier.job if verifier else None),
    }
    return render(request, "learning/curves.html", context)


def chart_f1(measured: list[curves.Measured]) -> Chart | None:
    def draw(split: Split, tone: Any) -> Series:
        own = sorted((row for row in measured if row.split == split), key=lambda row: row.labels)
        return Series(
            split.label, [Point(row.labels, row.f1, row.low, row.high, row.verifier) for row in own], tone
        )

    series = [own for own in (draw(Split.VALIDATION, "accent"), draw(Split.BENCH, "good")) if own.points]
    note = "Each verifier’s latest measurement, with its 95% interval."
    return (
        Chart("F1 against labels", "Training labels", "ProcessBench F1", series, note=note)
        if series
        else None
    )


def chart_curves(job: Job | None, *, every: bool = False) -> list[Chart]:
    """Unless `every` one is wanted, one a phase: the reward or, where there is none, the loss."""
    found = curves.list_curves(job) if job else []
    rewarded = {curve.phase for curve in found if curve.name == "reward"}
    return [
        _chart_curve(own)
        for own in found
        if every or own.name == ("reward" if own.phase in rewarded else "loss")
    ]


def _chart_curve(curve: curves.Curve) -> Chart:
    name = curve.name.replace("_", " ")
    series = Series(name, [Point(*point) for point in curve.points])
    note = f"Each point is the mean of {curve.smoothing}." if curve.smoothing > 1 else ""
    return Chart(f"{curve.phase.upper()} {name}".strip(), "Step", name.capitalize(), [series], note=note)


def _chart_positions(found: curves.Positions, verifier: Verifier | None, split: str) -> Chart | None:
    def draw(name: str, counts: list[int], tone: Any) -> Series:
        steps = (f"{step}+" if step == curves.LAST_POSITION else step for step in range(len(counts)))
        return Series(name, list(map(Point, steps, counts)), tone)

    if not found.labels:
        return None
    series, note = [draw("Labels", found.labels, "muted")], "Of all the faulty solutions that have a label."
    if found.predictions:
        series.append(draw(str(verifier), found.predictions, "accent"))
        note = f"The {split} labels, beside the steps that {verifier} named."
    return Chart("Where the first errors are", "First wrong step", "Solutions", series, "bar", note=note)


@project_view(Role.ADMIN)
def compare(request: HttpRequest, access: Access) -> HttpResponse:
    verifiers = _list_verifiers(access.project)
    form = CompareFilters(request, verifiers, **dict(zip(["new", "old"], verifiers, strict=False)))
    context: dict[str, Any] = {"form": form, "enough": len(verifiers) > 1}
    if form.is_valid():
        chosen = form.cleaned_data
        context |= chosen
        try:
            context["comparison"], rows = comparisons.compare_verifiers(
                verifiers[chosen["new"]], verifiers[chosen["old"]], chosen["split"], chosen["right"]
            )
            context["page"] = paginate(request, rows)
        except comparisons.Unmeasured as lack:
            context["lack"] = lack
    return render(request, "learning/compare.html", context)


@project_view(Role.ADMIN)
def compare_solution(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    solution = find_solution(access.project, id)
    pair = [find_verifier(access.project, request.GET.get(side, "")) for side in ("new", "old")]
    label = solution.labels.filter(current=True).values_list("first_error", flat=True).first()
    context = {
        "solution": solution,
        "label": label,
        "sides": [comparisons.read_reasoning(own, solution) for own in pair],
    }
    return render(request, "learning/difference.html", context)


urlpatterns = [
    path(f"{P}learning/", learning, name="learning"),
    path(f"{P}learning/compare/", compare, name="compare"),
    path(f"{P}learning/compare/<int:id>/", compare_solution, name="compare-solution"),
]
