from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView, View
from annotator.domain.access import require_site_admin
from annotator.domain.people.audit_log import list_entries
from annotator.models.audit_log import AuditEntry


class AuditEntrySerializer(serializers.ModelSerializer[AuditEntry]):
    project = serializers.CharField(source="project.slug", default=None)

    class Meta:
        model = AuditEntry
        fields = ("id", "at", "project", "actor", "door", "action", "details", "changes")


class AuditFilterSerializer(serializers.Serializer[None]):
    actor = serializers.CharField(required=False)
    action = serializers.CharField(required=False)
    since = serializers.DateField(required=False)


class ProjectLog(ProjectView):
    @extend_schema(parameters=[AuditFilterSerializer], responses=AuditEntrySerializer(many=True))
    def get(self, request: Request) -> Response:
        filters = self.parse(AuditFilterSerializer, request.GET)
        return self.page(list_entries(self.project, **filters), AuditEntrySerializer)


class SiteLog(View):
    @extend_schema(
        operation_id="site_audit_log_list",
        parameters=[AuditFilterSerializer],
        responses=AuditEntrySerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        require_site_admin(self.user, "read the whole site's log")
        return self.page(
            list_entries(None, **self.parse(AuditFilterSerializer, request.GET)), AuditEntrySerializer
        )


urlpatterns = [path(f"{P}audit-log/", ProjectLog.as_view()), path("audit-log/", SiteLog.as_view())]
