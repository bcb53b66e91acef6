"""What REST framework's settings name: tokens, their scopes, and pages of results."""

from typing import TYPE_CHECKING, Any

from django.contrib.auth.models import User
from rest_framework import authentication, exceptions, pagination, permissions
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.domain.accounts import find_token
from annotator.models.people import Token

if TYPE_CHECKING:
    from rest_framework.views import APIView


class TokenAuthentication(authentication.TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        token = find_token(key)
        if token is None:
            raise exceptions.AuthenticationFailed("This token is unknown or was revoked.")
        return token.user, token


class TokenScope(permissions.BasePermission):
    message = "This token can only fetch releases."

    def has_permission(self, request: Request, view: "APIView") -> bool:
        if not isinstance(request.auth, Token):
            return False
        fetches_releases = (
            getattr(view, "serves_releases", False) and request.method in permissions.SAFE_METHODS
        )
        return request.auth.scope == Token.Scope.FULL or fetches_releases


class Pages(pagination.CursorPagination):
    """By cursor, so that the last page of a million rows costs what the first does."""

    ordering = "pk"
    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        described = super().get_paginated_response_schema(schema)
        del described["properties"]["previous"]
        return described
