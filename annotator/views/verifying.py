"""Putting a verifier to work: evaluations, audits, votes and the playground."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from annotator.domain.access import Access
from annotator.domain.jobs.jobs import require_result
from annotator.domain.verifiers import audits, evaluations, judgements, votings
from annotator.downloads import send
from annotator.models.corpus import Split
from annotator.models.jobs import Job
from annotator.models.people import Project, Role
from annotator.views.base import P, paginate, posted, project_view, refusals_on, search
from annotator.views.charts import Chart, Point, Series
from learning.answering import AXES, LINES, METHODS
from learning.sampling import MOST_SAMPLES

TONES: dict[str, Any] = {"verifier": "accent", "best_of_n": "warn", "majority": "muted", "pass_at_n": "good"}


class VerifierForm(forms.Form):
    """`basic` names the fields that stand outside “More options”."""

    basic: tuple[str, ...]
    default_samples = 8

    verifier: Any = forms.ModelChoiceField(None, empty_label=None, to_field_name="name")
    samples = forms.IntegerField(min_value=1, max_value=MOST_SAMPLES, help_text="The most for each solution.")

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__(
            data, initial={"verifier": project.current_verifier, "samples": self.default_samples}
        )
        self.models = project.verifiers.select_related("model").order_by("-pk")
        self.fields["verifier"].queryset = self.models  # type: ignore[attr-defined]

    @property
    def more_has_errors(self) -> bool:
        return any(name in self.fields and name not in self.basic for name in self.errors)


class VerifierJobForm(VerifierForm):
    exhaustive = forms.BooleanField(
        required=False, label="Draw every sample, even once the result is certain"
    )
    token_cap = forms.IntegerField(
        min_value=1,
        max_value=10**15,
        required=False,
        help_text="The job pauses before it writes more tokens.",
    )
    pilot = forms.BooleanField(
        required=False, label="Pause after a small pilot, with an estimate of the cost"
    )


class EvaluationForm(VerifierJobForm):
    basic = ("verifier", "split", "reference")
    split = forms.ChoiceField(choices=Split, initial=Split.BENCH)
    reference = forms.ChoiceField(
        choices=[
            ("", "As the verifier was registered"),
            ("without", "Hidden"),
            ("with", "Shown"),
            ("both", "Both ways"),
        ],
        required=False,
    )


class AuditForm(VerifierJobForm):
    basic = ("verifier", "expert_sample")
    expert_sample = forms.IntegerField(
        label="Flagged solutions for experts to check",
        min_value=0,
        max_value=10_000,
        initial=audits.EXPERT_SAMPLE,
        help_text="They are drawn at random and queued as a round. Their labels give the error rate.",
    )
    subset = forms.CharField(required=False, label="Only this subset")
    generator = forms.CharField(required=False, label="Only this generator")


class VoteForm(VerifierJobForm):
    basic = field_order = ("verifier", "split", "exhaustive")
    default_samples = 16
    exhaustive = forms.BooleanField(
        required=False, label="Draw every sample, to compare all methods and plot them"
    )
    split = forms.ChoiceField(choices=Split, initial=Split.BENCH)
    method = forms.ChoiceField(choices=[(method, LINES[method]) for method in METHODS])
    beta = forms.FloatField(
        label="β", min_value=0, max_value=100, required=False, help_text="By default 0, or 0.15 for Mirror."
    )
    abstain_below = forms.FloatField(min_value=0, max_value=1, initial=0)


class PlaygroundForm(VerifierForm):
    basic = ("verifier", "problem", "response")
    problem = forms.CharField(widget=forms.Textarea({"rows": 3}))
    response = forms.CharField(
        label="Solution", widget=forms.Textarea({"rows": 9}), help_text="Leave a blank line between steps."
    )
    reference_answer = forms.CharField(required=False)


def _start_judgement(verifier: Any, by: Any, samples: int, **text: str) -> Job:
    solution = judgements.read_solution(steps=[], **text)
    return judgements.start_judgement(verifier, by, solution, samples=samples, exhaustive=True)


TABS: dict[str, tuple[type[VerifierForm], Callable[..., Job]]] = {
    "evaluate": (EvaluationForm, evaluations.start_evaluation),
    "audit": (AuditForm, audits.start_audit),
    "vote": (VoteForm, votings.start_vote),
    "verify": (PlaygroundForm, _start_judgement),
}


@project_view(Role.ADMIN, "GET", "POST")
def tab(request: HttpRequest, access: Access, kind: str) -> HttpResponse:
    shape, start = TABS[kind]
    form = shape(access.project, posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(start(by=access.user, **form.cleaned_data))
    if kind == "evaluate":
        rows = search(request, evaluations.list_evaluations(access.project), "verifier__name")
    else:
        rows = search(request, access.project.jobs.filter(kind=kind).order_by("-pk"), "result__verifier")
    return render(request, f"verifying/{kind}.html", {"form": form, "page": paginate(request, rows, 20)})


@project_view(Role.ADMIN)
def evaluation_detail(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    evaluation = get_object_or_404(evaluations.list_evaluations(access.project), pk=id)
    return render(request, "verifying/evaluation.html", {"evaluation": evaluation})


@project_view(Role.ADMIN)
def audit_report(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    job = get_object_or_404(access.project.jobs, pk=id, kind="audit")
    context = {
        "job": job,
        "report": audits.report_audit(job),
        "page": paginate(request, audits.list_findings(job), 20),
    }
    return render(request, "verifying/audit_report.html", context)


@project_view(Role.ADMIN)
def audit_file(request: HttpRequest, access: Access, id: int, name: str) -> HttpResponseBase:
    return send(
        request, audits.export_audit(get_object_or_404(access.project.jobs, pk=id, kind="audit"), name)
    )


@project_view(Role.ADMIN)
def vote_report(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    job = get_object_or_404(access.project.jobs, pk=id, kind="vote")
    result = require_result(job)
    charts = [
        Chart(
            f"Accuracy against {name}",
            x=AXES[name],
            y="Accuracy (%)",
            kind="line",
            series=[
                Series(LINES[line], [Point(point["count"], point[line]) for point in points], tone=tone)
                for line, tone in TONES.items()
            ],
        )
        for name, points in sorted(result.get("curves", {}).items(), reverse=True)
    ]
    return render(request, "verifying/vote_report.html", {"job": job, "result": result, "charts": charts})


@project_view(Role.ADMIN)
def vote_file(request: HttpRequest, access: Access, id: int) -> HttpResponseBase:
    return send(request, votings.export_answers(get_object_or_404(access.project.jobs, pk=id, kind="vote")))


urlpatterns = [
    path(f"{P}verifying/", tab, {"kind": "evaluate"}, name="verifying"),
    path(f"{P}verifying/audits/", tab, {"kind": "audit"}, name="audits"),
    path(f"{P}verifying/votes/", tab, {"kind": "vote"}, name="votes"),
    path(f"{P}verifying/playground/", tab, {"kind": "verify"}, name="playground"),
    path(f"{P}verifying/evaluations/<int:id>/", evaluation_detail, name="evaluation"),
    path(f"{P}verifying/audits/<int:id>/", audit_report, name="audit"),
    path(f"{P}verifying/audits/<int:id>/<slug:name>.jsonl", audit_file, name="audit-file"),
    path(f"{P}verifying/votes/<int:id>/", vote_report, name="vote"),
    path(f"{P}verifying/votes/<int:id>/answers.jsonl", vote_file, name="vote-file"),
]
