from django.urls import path
from drf_spectacular.utils import extend_schema
from msgspec import Struct
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView, View
from annotator.api.structs import reply
from annotator.domain.access import access_job
from annotator.domain.jobs import jobs
from annotator.domain.jobs.workers import QueueHealth, check_queues
from annotator.domain.rounds.rounds import cancel_job_and_round
from annotator.domain.verifiers.curves import Curve, list_curves
from annotator.models.jobs import Job, JobLine


class JobSerializer(serializers.ModelSerializer[Job]):
    class Meta:
        model = Job
        fields = read_only_fields = (
            *("id", "kind", "queue", "state", "progress", "stage", "result", "error", "attempt"),
            *("tokens", "token_cap", "created_at", "started_at", "finished_at"),
        )


class JobFilterSerializer(serializers.Serializer[None]):
    state = serializers.ChoiceField(Job.State.choices, required=False)
    kind = serializers.CharField(required=False)


class Queues(Struct):
    results: list[QueueHealth]
    next: None = None


class Curves(Struct):
    results: list[Curve]
    next: None = None


class JobLineSerializer(serializers.ModelSerializer[JobLine]):
    class Meta:
        model = JobLine
        fields = ("at", "text")


class ResumeSerializer(serializers.Serializer[None]):
    token_cap = serializers.IntegerField(min_value=1, max_value=10**15, required=False)


def accepted(job: Job) -> Response:
    return Response(JobSerializer(job).data, status=202, headers={"Location": f"/api/v1/jobs/{job.pk}/"})


class Jobs(ProjectView):
    @extend_schema(parameters=[JobFilterSerializer], responses=JobSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(
            self.project.jobs.filter(**self.parse(JobFilterSerializer, request.GET)), JobSerializer
        )


class QueueList(ProjectView):
    @extend_schema(responses=Queues)
    def get(self, request: Request) -> Response:
        """Each queue's live workers, and this project's jobs in it."""
        return reply(Queues(check_queues(self.project)))


class JobDetail(View):
    @extend_schema(responses=JobSerializer)
    def get(self, request: Request, id: int) -> Response:
        return Response(JobSerializer(access_job(self.user, id)).data)


class JobLog(View):
    @extend_schema(responses=JobLineSerializer(many=True))
    def get(self, request: Request, id: int) -> Response:
        return self.page(access_job(self.user, id).lines.filter(data__isnull=True), JobLineSerializer)


class JobCurves(View):
    @extend_schema(responses=Curves)
    def get(self, request: Request, id: int) -> Response:
        return reply(Curves(list_curves(access_job(self.user, id))))


class CancelJob(View):
    @extend_schema(request=None, responses=JobSerializer)
    def post(self, request: Request, id: int) -> Response:
        cancel_job_and_round(job := access_job(self.user, id))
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
    path(f"{P}queues/", QueueList.as_view()),
    path("jobs/<int:id>/curves/", JobCurves.as_view()),
    path("jobs/<int:id>/", JobDetail.as_view()),
    path("jobs/<int:id>/log/", JobLog.as_view()),
    path("jobs/<int:id>/cancel/", CancelJob.as_view()),
    path("jobs/<int:id>/pause/", PauseJob.as_view()),
    path("jobs/<int:id>/resume/", ResumeJob.as_view()),
]
