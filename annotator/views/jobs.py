from django import forms
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import select_template
from django.urls import path

from annotator.domain.access import Access
from annotator.domain.errors import Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.workers import check_queues
from annotator.domain.rounds.rounds import STAGES, cancel_job_and_round
from annotator.models.jobs import Job
from annotator.models.people import Project, Role
from annotator.templatetags.console import job_title
from annotator.views.base import P, choice_filter, paginate, project_view, read_filters
from annotator.views.learning import chart_curves

LOG_LINES = 300


class ResumeForm(forms.Form):
    token_cap = forms.IntegerField(min_value=1, max_value=10**15, required=False)

    def cap(self) -> int | None:
        if not self.is_valid():
            raise Refused("A token cap is a whole number above 0.", field="token_cap")
        return self.cleaned_data["token_cap"]


class JobFilters(forms.Form):
    state = choice_filter(Job.State.choices)

    def __init__(self, request: HttpRequest, project: Project) -> None:
        super().__init__(request.GET)
        kinds = project.jobs.values_list("kind", flat=True).distinct().order_by("kind")
        self.fields["kind"] = choice_filter((kind, job_title(kind)) for kind in kinds)


@project_view(Role.ADMIN)
def job_list(request: HttpRequest, access: Access) -> HttpResponse:
    project, form = access.project, JobFilters(request, access.project)
    rows = project.jobs.filter(**read_filters(form)).select_related("created_by")
    page = paginate(request, rows.defer("params", "checkpoint", "result").order_by("-pk"), 25)
    return render(request, "jobs/list.html", {"page": page, "form": form, "queues": check_queues(project)})


@project_view(Role.ADMIN)
def job_detail(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    job = get_object_or_404(access.project.jobs, pk=id)
    log = job.lines.filter(data__isnull=True).order_by("-pk")[:LOG_LINES][::-1]
    context = {
        "job": job,
        "round": job.params.get("number") if job.handler in STAGES.values() else None,
        "helpers": job.children.order_by("pk"),
        "charts": chart_curves(job, every=True),
        "log": log,
        "log_is_cut": len(log) == LOG_LINES,
        "result_template": select_template([f"jobs/results/{job.kind}.html", "jobs/result.html"]),
    }
    return render(request, "jobs/detail.html", context)


@project_view(Role.ADMIN)
def job_log(request: HttpRequest, access: Access, id: int) -> StreamingHttpResponse:
    lines = get_object_or_404(access.project.jobs, pk=id).lines.filter(data__isnull=True).order_by("pk")
    text = (f"{line.at:%Y-%m-%dT%H:%M:%SZ}  {line.text}\n" for line in lines.iterator())
    return StreamingHttpResponse(text, content_type="text/plain; charset=utf-8")


@project_view(Role.ADMIN)
def job_status(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    """The progress that other pages embed. Once the job ends, the page around it is out of date."""
    job = get_object_or_404(access.project.jobs, pk=id)
    return render(request, "jobs/status.html", {"job": job, "outdates_page": not job.live})


@project_view(Role.ADMIN, "POST")
def change_job(request: HttpRequest, access: Access, id: int, action: str) -> HttpResponse:
    job = get_object_or_404(access.project.jobs, pk=id)
    if action == "resume":
        jobs.resume_job(job, ResumeForm(request.POST).cap())
    else:
        {"cancel": cancel_job_and_round, "pause": jobs.pause_job}[action](job)
    return redirect(job)


urlpatterns = [
    path(f"{P}jobs/", job_list, name="jobs"),
    path(f"{P}jobs/<int:id>/", job_detail, name="job"),
    path(f"{P}jobs/<int:id>/log.txt", job_log, name="job-log"),
    path(f"{P}jobs/<int:id>/status/", job_status, name="job-status"),
    *(
        path(f"{P}jobs/<int:id>/{action}/", change_job, {"action": action}, name=f"{action}-job")
        for action in ("cancel", "pause", "resume")
    ),
]
