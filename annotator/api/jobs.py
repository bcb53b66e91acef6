from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView, View
from annotator.domain import jobs
from annotator.domain.access import access_job
from annotator.models.jobs import Job, JobLine


class JobSerializer(serializers.ModelSerializer[Job]):
    class Meta:
        model = Job
        fields = read_only_fields = (
            *(
                "id",
                "kind",
                "state",
                "progress",
                "stage",
                "result",
                "error",
                "attempt",
                "tokens",
                "token_cap",
            ),
            *("created_at", "started_at", "finished_at"),
        )


class JobLineSerializer(serializers.ModelSerializer[JobLine]):
    class Meta:
        model = JobLine
        fields = ("at", "text", "data")


class ResumeSerializer(serializers.Serializer[None]):
    token_cap = serializers.IntegerField(min_value=1, max_value=10**15, required=False)


def accepted(job: Job) -> Response:
    return Response(JobSerializer(job).data, status=202, headers={"Location": f"/api/v1/jobs/{job.pk}/"})


class Jobs(ProjectView):
    @extend_schema(responses=JobSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(self.project.jobs.all(), JobSerializer)


class JobDetail(View):
    @extend_schema(responses=JobSerializer)
    def get(self, request: Request, id: int) -> Response:
        return Response(JobSerializer(access_job(self.user, id)).data)


class JobLog(View):
    @extend_schema(responses=JobLineSerializer(many=True))
    def get(self, request: Request, id: int) -> Response:
        return self.page(access_job(self.user, id).lines.all(), JobLineSerializer)


class CancelJob(View):
    @extend_schema(request=None, responses=JobSerializer)
    def post(self, request: Request, id: int) -> Response:
        jobs.cancel_job(job := access_job(self.user, id))
        return Response(JobSerializer(job).data)


class PauseJob(View):
    @extend_schema(request=None, responses=JobSerializer)
    def post(self, request: Request, id: int) -> Response:
        jobs.pause_job(job := access_job(self.user, id))
        return Response(JobSerializer(job).data)


class ResumeJob(View):
    @extend_schema(request=ResumeSerializer, responses={202: JobSerializer})
    def post(self, request: Request, id: int) -> Response:
        jobs.resume_job(job := access_job(self.user, id), **self.parse(ResumeSerializer))
        return accepted(job)


urlpatterns = [
    path(f"{P}jobs/", Jobs.as_view()),
    path("jobs/<int:id>/", JobDetail.as_view()),
    path("jobs/<int:id>/log/", JobLog.as_view()),
    path("jobs/<int:id>/cancel/", CancelJob.as_view()),
    path("jobs/<int:id>/pause/", PauseJob.as_view()),
    path("jobs/<int:id>/resume/", ResumeJob.as_view()),
]
