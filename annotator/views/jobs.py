from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import select_template
from django.urls import path

from annotator.domain import jobs
from annotator.domain.access import Access
from annotator.domain.errors import Refused
from annotator.models.people import Role
from annotator.views.base import P, paginate, project_view

LOG_LINES = 300


class ResumeForm(forms.Form):
    token_cap = forms.IntegerField(min_value=1, max_value=10**15, required=False)

    def cap(self) -> int | None:
        if not self.is_valid():
            raise Refused("A token cap is a whole number above 0.", field="token_cap")
        return self.cleaned_data["token_cap"]


@project_view(Role.ADMIN)
def job_list(request: HttpRequest, access: Access) -> HttpResponse:
    page = paginate(request, access.project.jobs.defer("params", "checkpoint", "result").order_by("-pk"))
    return render(request, "jobs/list.html", {"page": page, "workers": jobs.live_workers()})


@project_view(Role.ADMIN)
def job_detail(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    job = get_object_or_404(access.project.jobs, pk=id)
    context = {
        "job": job,
        "log": job.lines.filter(data=None).order_by("-pk")[:LOG_LINES][::-1],
        "result_template": select_template([f"jobs/results/{job.kind}.html", "jobs/result.html"]),
    }
    return render(request, "jobs/detail.html", context)


@project_view(Role.ADMIN)
def job_status(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    """The progress that other pages embed. Once the job ends, the page around it is out of date."""
    job = get_object_or_404(access.project.jobs, pk=id)
    response = render(request, "jobs/status.html", {"job": job})
    if not job.live:
        response["HX-Refresh"] = "true"
    return response


@project_view(Role.ADMIN, "POST")
def change_job(request: HttpRequest, access: Access, id: int, action: str) -> HttpResponse:
    job = get_object_or_404(access.project.jobs, pk=id)
    if action == "resume":
        jobs.resume_job(job, ResumeForm(request.POST).cap())
    else:
        {"cancel": jobs.cancel_job, "pause": jobs.pause_job}[action](job)
    return redirect(job)


urlpatterns = [
    path(f"{P}jobs/", job_list, name="jobs"),
    path(f"{P}jobs/<int:id>/", job_detail, name="job"),
    path(f"{P}jobs/<int:id>/status/", job_status, name="job-status"),
    *(
        path(f"{P}jobs/<int:id>/{action}/", change_job, {"action": action}, name=f"{action}-job")
        for action in ("cancel", "pause", "resume")
    ),
]
