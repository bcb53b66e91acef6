from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView
from annotator.api.jobs import JobSerializer, accepted
from annotator.domain.access import require_site_admin
from annotator.domain.jobs import webhooks
from annotator.models.notices import Webhook


class WebhookSerializer(serializers.ModelSerializer[Webhook]):
    url = serializers.CharField(write_only=True, max_length=2000)
    host = serializers.CharField(read_only=True)
    events = serializers.ListField(
        child=serializers.ChoiceField(Webhook.Event.choices), allow_empty=False, default=Webhook.Event.values
    )

    class Meta:
        model = Webhook
        fields: tuple[str, ...] = ("id", "url", "host", "events", "created_at")


class NewWebhookSerializer(WebhookSerializer):
    class Meta(WebhookSerializer.Meta):
        fields = (*WebhookSerializer.Meta.fields, "secret")


class Webhooks(ProjectView):
    @extend_schema(responses=WebhookSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(self.project.webhooks.all(), WebhookSerializer)

    @extend_schema(request=WebhookSerializer, responses={201: NewWebhookSerializer})
    def post(self, request: Request) -> Response:
        """The signing secret is given this once."""
        require_site_admin(self.user, "add a webhook")
        webhook = webhooks.add_webhook(self.project, **self.parse(WebhookSerializer))
        return Response(NewWebhookSerializer(webhook).data, status=201)


class WebhookDetail(ProjectView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        require_site_admin(self.user, "remove a webhook")
        webhooks.remove_webhook(webhooks.find_webhook(self.project, id))
        return Response(status=204)


class PingWebhook(ProjectView):
    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request, id: int) -> Response:
        require_site_admin(self.user, "test a webhook")
        return accepted(webhooks.ping_webhook(webhooks.find_webhook(self.project, id)))


urlpatterns = [
    path(f"{P}webhooks/", Webhooks.as_view()),
    path(f"{P}webhooks/<int:id>/", WebhookDetail.as_view()),
    path(f"{P}webhooks/<int:id>/test/", PingWebhook.as_view()),
]
