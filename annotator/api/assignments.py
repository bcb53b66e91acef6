"""An expert's own work."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from msgspec import Struct
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView, View
from annotator.api.structs import reply
from annotator.domain.errors import Conflict
from annotator.domain.labeling import assignments, blind, history
from annotator.domain.labeling.annotations import Receipt, submit
from annotator.domain.labeling.queue import REASONS, explain_empty_queue
from annotator.models.people import Role


class DraftSerializer(serializers.Serializer[None]):
    first_error = serializers.IntegerField(allow_null=True, default=None)
    explanation = serializers.CharField(allow_blank=True, default="")
    tolerable = serializers.ListField(child=serializers.IntegerField(), max_length=1000, default=list)


class AnnotationSerializer(DraftSerializer):
    first_error = serializers.IntegerField(help_text="The first wrong step, from 0; or -1 if there is none.")
    seconds = serializers.FloatField(required=False, help_text="By default, the time since the claim.")


class DeclineSerializer(serializers.Serializer[None]):
    reason = serializers.ChoiceField([state.value for state in assignments.DECLINES])
    note = serializers.CharField(allow_blank=True, default="")
    seconds = serializers.FloatField(required=False)


class HistoryRowSerializer(serializers.Serializer[None]):
    id = serializers.IntegerField()
    problem = serializers.CharField(help_text="The start of the problem.")
    state = serializers.CharField()
    first_error = serializers.IntegerField(allow_null=True)
    seconds = serializers.FloatField()
    answered_at = serializers.DateTimeField(allow_null=True)
    revisable = serializers.BooleanField()


class Hold(Struct):
    expires_at: str


class ChainOfThought(Struct):
    trace: str


class Assignments(ProjectView):
    role = Role.EXPERT

    @extend_schema(
        request=None,
        responses={200: blind.Task, 204: OpenApiResponse(description="No case. The headers say why.")},
        parameters=[
            OpenApiParameter(
                "Queue-Reason", str, OpenApiParameter.HEADER, enum=list(REASONS), response=[204]
            ),
            OpenApiParameter("Queue-Message", str, OpenApiParameter.HEADER, response=[204]),
        ],
    )
    def post(self, request: Request) -> Response:
        """The expert's held case, or their next one."""
        if task := assignments.claim(self.access.member):
            return reply(task)
        empty = explain_empty_queue(self.access.member)
        return Response(status=204, headers={"Queue-Reason": empty.code, "Queue-Message": empty.message})

    @extend_schema(responses=HistoryRowSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The cases that the expert has answered or declined."""
        rows: Any = history.list_history(self.access.member)
        return self.page(rows, HistoryRowSerializer)


class Pace(ProjectView):
    role = Role.EXPERT

    @extend_schema(responses=history.Pace)
    def get(self, request: Request) -> Response:
        return reply(history.measure_pace(self.access.member))


class AssignmentDetail(View):
    @extend_schema(responses=blind.Task)
    def get(self, request: Request, id: int) -> Response:
        return reply(blind.access_task(blind.access_holder(self.user, id), id))


class AssignmentTrace(View):
    @extend_schema(responses=ChainOfThought)
    def get(self, request: Request, id: int) -> Response:
        return reply(ChainOfThought(blind.read_trace(blind.access_holder(self.user, id), id)))


class AssignmentAnnotation(View):
    @extend_schema(request=AnnotationSerializer, responses=Receipt)
    def put(self, request: Request, id: int) -> Response:
        """Answer, or revise until the case is settled. Safe to repeat."""
        member = blind.access_holder(self.user, id)
        return reply(submit(member, id, **self.parse(AnnotationSerializer)))


class AssignmentDraft(View):
    @extend_schema(request=DraftSerializer, responses={204: None})
    def put(self, request: Request, id: int) -> Response:
        assignments.save_draft(blind.access_holder(self.user, id), id, **self.parse(DraftSerializer))
        return Response(status=204)


class AssignmentHold(View):
    @extend_schema(request=None, responses=Hold)
    def post(self, request: Request, id: int) -> Response:
        """Extend the hold."""
        if until := assignments.keep_hold(blind.access_holder(self.user, id), id):
            return reply(Hold(until.isoformat()))
        raise Conflict("You no longer hold this case.")


class AssignmentDecline(View):
    @extend_schema(request=DeclineSerializer, responses={204: None})
    def post(self, request: Request, id: int) -> Response:
        """Give the case back, with no vote."""
        assignments.decline(blind.access_holder(self.user, id), id, **self.parse(DeclineSerializer))
        return Response(status=204)


urlpatterns = [
    path(f"{P}assignments/", Assignments.as_view()),
    path(f"{P}pace/", Pace.as_view()),
    path("assignments/<int:id>/", AssignmentDetail.as_view()),
    path("assignments/<int:id>/trace/", AssignmentTrace.as_view()),
    path("assignments/<int:id>/annotation/", AssignmentAnnotation.as_view()),
    path("assignments/<int:id>/draft/", AssignmentDraft.as_view()),
    path("assignments/<int:id>/hold/", AssignmentHold.as_view()),
    path("assignments/<int:id>/decline/", AssignmentDecline.as_view()),
]
