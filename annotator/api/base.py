"""What the REST views share."""

from typing import Any, cast

from django.contrib.auth.models import User
from django.db.models import QuerySet
from rest_framework import generics, serializers, views
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.domain.access import Access, access_project
from annotator.domain.errors import as_refusal
from annotator.local.disk import DiskFull
from annotator.models.people import Project, Role
from learning.types import MisstepError

P = "projects/<slug:slug>/"


class View(generics.GenericAPIView[Any]):
    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def parse(self, shape: type[serializers.Serializer[Any]], data: Any = None) -> dict[str, Any]:
        """The request's body, or `data`, checked against a serializer."""
        body = shape(data=self.request.data if data is None else data)
        body.is_valid(raise_exception=True)
        return body.validated_data

    def page(self, rows: QuerySet[Any], shape: type[serializers.Serializer[Any]]) -> Response:
        return self.get_paginated_response(shape(self.paginate_queryset(rows), many=True).data)


class ProjectView(View):
    """A route under a project. Its methods run only for `role` and above, and get no `slug` argument."""

    role = Role.ADMIN
    access: Access
    project: Project

    def dispatch(self, request: Any, *args: Any, slug: str = "", **kwargs: Any) -> Any:
        self.slug = slug
        return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.access = access_project(self.user, self.slug, self.role)
        self.project = self.access.project


class ReviewerView(ProjectView):
    role = Role.REVIEWER


def explain_refusal(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, DiskFull):
        return Response({"detail": str(error)}, status=507)
    if not isinstance(error, MisstepError):
        return views.exception_handler(error, context)
    refusal = as_refusal(error)
    body = {refusal.field: [str(refusal)]} if refusal.field else {"detail": str(refusal)}
    return Response(body, status=refusal.status)
