"""What REST framework's settings name: tokens, their scopes, JSON bodies and pages of results."""

import math
from typing import IO, TYPE_CHECKING, Any

from django.contrib.auth.models import User
from rest_framework import authentication, exceptions, pagination, parsers, permissions
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.domain.people.accounts import find_token
from annotator.models.people import Token
from learning.records import make_storable

if TYPE_CHECKING:
    from rest_framework.views import APIView

MAX_DEPTH = 32
TOO_DEEP = f"JSON may nest {MAX_DEPTH} levels deep."


class TokenAuthentication(authentication.TokenAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token] | None:
        if found := super().authenticate(request):
            request.META["misstep.user"] = found[0]
        return found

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


class BoundedJSONParser(parsers.JSONParser):
    """It lets through only what PostgreSQL can store, so that no route has to think of it."""

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            return _storable(super().parse(stream, media_type, parser_context), MAX_DEPTH)
        except RecursionError:
            raise exceptions.ParseError(TOO_DEEP) from None


def _storable(value: Any, depth: int) -> Any:
    if depth < 0:
        raise exceptions.ParseError(TOO_DEEP)
    match value:
        case str():
            return make_storable(value)
        case list():
            return [_storable(item, depth - 1) for item in value]
        case dict():
            return {make_storable(key): _storable(item, depth - 1) for key, item in value.items()}
        case int() if value.bit_length() > 63:
            raise exceptions.ParseError("A whole number in the body is beyond 64 bits.")
        case float() if math.isinf(value):
            raise exceptions.ParseError("A number in the body is beyond the range of a double.")
    return value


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
