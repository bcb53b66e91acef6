"""The OpenAPI description. It holds no project's data, so it needs no token."""

from functools import cache

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe


@cache
def _describe_routes() -> bytes:
    """Once a process, since it takes about a second and anyone may ask."""
    from drf_spectacular.generators import SchemaGenerator
    from drf_spectacular.renderers import OpenApiJsonRenderer

    return OpenApiJsonRenderer().render(SchemaGenerator().get_schema(public=True), renderer_context={})


@require_safe
def schema(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_describe_routes(), content_type="application/json")


urlpatterns = [path("schema/", schema, name="schema")]
