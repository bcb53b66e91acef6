from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from annotator.domain.access import Access
from annotator.domain.errors import Refused
from annotator.domain.labeling.figures import measure_rounds
from annotator.domain.rounds import progress, rounds
from annotator.domain.rounds.launching import list_warnings, resume_with
from annotator.models.corpus import Split
from annotator.models.labeling import Case
from annotator.models.people import Role
from annotator.models.rounds import Round
from annotator.views.base import P, choice_filter, paginate, project_view, read_filters
from annotator.views.jobs import ResumeForm
from annotator.views.launch_form import SettingsField
from annotator.views.learning import chart_curves


class RoundFilters(forms.Form):
    state = choice_filter(Round.State.choices)
    purpose = choice_filter(Split.choices)


class CaseFilters(forms.Form):
    state = choice_filter(Case.State.choices)
    reason = choice_filter(Case.Reason.choices[:3])


class RetrainForm(forms.Form):
    training = SettingsField(
        label="Training settings", help_text='JSON, such as {"preset": "one-gpu", "max_length": 8192}.'
    )

    def read(self) -> dict[str, Any] | None:
        if not self.is_valid():
            raise Refused(f"The training settings were not changed. {self.errors['training'][0]}")
        return self.cleaned_data["training"] if "training" in self.data else None


@project_view(Role.ADMIN)
def round_list(request: HttpRequest, access: Access) -> HttpResponse:
    form = RoundFilters(request.GET)
    rows = access.project.rounds.filter(**read_filters(form)).select_related("job", "trained")
    return render(
        request, "rounds/list.html", {"page": paginate(request, rows.order_by("-number")), "form": form}
    )


@project_view(Role.ADMIN)
def round_detail(request: HttpRequest, access: Access, number: int) -> HttpResponse:
    round, form = rounds.find_round(access.project, number), CaseFilters(request.GET)
    page = paginate(request, progress.filter_cases(round, **read_filters(form)), 20)
    context = {
        "round": round,
        "progress": progress.measure_progress(round),
        "warnings": list_warnings(round),
        "figures": measure_rounds(access.project, round)[0],
        "misses": progress.count_misses(round),
        "charts": chart_curves(round.job) if round.state == Round.State.TRAINING else [],
        "retrain": RetrainForm(initial=round.settings),
        "form": form,
        "page": page,
        "cases": progress.describe_cases(round, [case.pk for case in page]),
    }
    return render(request, "rounds/detail.html", context)


@project_view(Role.ADMIN, "POST")
def change_round(request: HttpRequest, access: Access, number: int, action: str) -> HttpResponse:
    round = rounds.find_round(access.project, number)
    if action == "resume":
        resume_with(round, ResumeForm(request.POST).cap(), RetrainForm(request.POST).read())
    else:
        {"close": rounds.close_round, "cancel": rounds.cancel_round, "pause": rounds.pause_round}[action](
            round
        )
    return redirect(round)


urlpatterns = [
    path(f"{P}rounds/", round_list, name="rounds"),
    path(f"{P}rounds/<int:number>/", round_detail, name="round"),
    *(
        path(f"{P}rounds/<int:number>/{action}/", change_round, {"action": action}, name=f"{action}-round")
        for action in ("close", "cancel", "pause", "resume")
    ),
]
