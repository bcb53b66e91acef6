"""The audit log's pages, and the middleware that writes it."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import ResolverMatch, path
from django.views.decorators.http import require_GET
from rest_framework.exceptions import APIException

from annotator.domain.access import Access, require_site_admin
from annotator.domain.people import audit_log
from annotator.models.audit_log import AuditEntry
from annotator.models.people import Project, Role
from annotator.views.base import P, paginate, project_view, read_filters, signed_in

LABELLING = ("annotator.views.workbench", "annotator.api.assignments")
"""An expert's answers have their own history, and would drown the log."""


class AuditMiddleware:
    """Records each page and REST route that commits a write, so that no route has to remember to."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.method in ("GET", "HEAD", "OPTIONS"):
            return self.get_response(request)
        with audit_log.recording() as record:
            response = self.get_response(request)
        route = request.resolver_match
        if record.tables and route and not _is_labelling(route):
            door = AuditEntry.Door.REST if route.namespace == "api" else AuditEntry.Door.PAGE
            given = _read_fields(request, response) | route.kwargs | {"slug": ""}
            record.keep(
                request.user.get_username(), door, _name_door(request.method or "", route.route), given
            )
        return response


def _is_labelling(route: ResolverMatch) -> bool:
    view = getattr(route.func, "view_class", route.func)
    return view.__module__ in LABELLING or getattr(view, "role", None) == Role.EXPERT


def _read_fields(request: HttpRequest, response: HttpResponse) -> dict[str, Any]:
    data: Any = request.POST
    if rest := getattr(response, "renderer_context", {}).get("request"):
        # A route that takes no body has not parsed it, and it may be anything.
        with suppress(APIException):
            data = rest.data
    if isinstance(data, QueryDict):
        return dict(data.lists()) | request.FILES.dict()
    return data if isinstance(data, dict) else {}


def _name_door(method: str, route: str) -> str:
    """The route's own words, such as "rounds close". Never the address, which may hold a secret."""
    words = re.sub(r"^(api/v1/)?((p|projects)/<slug:slug>/)?|<[^>]+>", "", route).replace("/", " ").split()
    verb = {"DELETE": ["remove"], "PATCH": ["change"], "PUT": ["change"]}.get(method, [])
    return " ".join([*(words or ["home"]), *verb])


class AuditFilters(forms.Form):
    actor = forms.CharField(label="Who", required=False)
    action = forms.CharField(label="What", required=False)
    since = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))


def _show_log(request: HttpRequest, project: Project | None) -> HttpResponse:
    form = AuditFilters(request.GET)
    page = paginate(request, audit_log.list_entries(project, **read_filters(form)))
    return render(request, "projects/audit_log.html", {"form": form, "page": page})


@project_view(Role.ADMIN)
def project_log(request: HttpRequest, access: Access) -> HttpResponse:
    return _show_log(request, access.project)


@login_required
@require_GET
def site_log(request: HttpRequest) -> HttpResponse:
    require_site_admin(signed_in(request), "read the whole site's log")
    return _show_log(request, None)


urlpatterns = [
    path(f"{P}settings/audit-log/", project_log, name="audit-log"),
    path("audit-log/", site_log, name="site-audit-log"),
]
