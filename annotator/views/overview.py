from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from annotator.domain.access import Access
from annotator.domain.rounds import overview
from annotator.domain.rounds.progress import measure_progress
from annotator.domain.verifiers import curves
from annotator.models.people import Role
from annotator.models.rounds import Round
from annotator.views.base import P, project_view
from annotator.views.learning import chart_f1

STAGES = {
    Round.State.SCORING: "Find what the verifier is unsure of",
    Round.State.ANNOTATING: "Three experts judge each case",
    Round.State.TRAINING: "RFT, then DAPO, on the labels",
    Round.State.EVALUATING: "Promote it if it is no worse",
    Round.State.REFRESHING: "Score the pool for the next round",
}
MOST_ROUNDS_SHOWN = 3


@project_view(Role.EXPERT)
def project_overview(request: HttpRequest, access: Access) -> HttpResponse:
    project = access.project
    if not access.is_admin:
        return redirect("workbench", project.slug)
    rounds, measured = overview.list_open_rounds(project), curves.list_measured(project)
    survey = overview.survey_project(project, rounds)
    context = {
        "survey": survey,
        "steps_done": sum(step.done for step in survey.first_steps),
        "loop": [
            (state, text, [own for own in rounds if own.state == state]) for state, text in STAGES.items()
        ],
        "live": [(round, measure_progress(round)) for round in rounds[:MOST_ROUNDS_SHOWN]],
        "score": next((own for own in measured if own.current and own.split == "validation"), None),
        "chart": chart_f1(measured),
        "calls_out": project.language_models.exclude(endpoints=[]).exists(),
        "jobs": project.jobs.defer("params", "checkpoint", "result").order_by("-pk")[:6],
    }
    return render(request, "projects/overview.html", context)


@project_view(Role.ADMIN)
def endpoint_trouble(request: HttpRequest, access: Access) -> HttpResponse:
    """Apart from the overview, which must not wait for a server that does not answer."""
    return render(
        request, "projects/endpoints.html", {"blockers": overview.find_dead_endpoints(access.project)}
    )


urlpatterns = [
    path(P, project_overview, name="project"),
    path(f"{P}overview/endpoints/", endpoint_trouble, name="endpoint-trouble"),
]
