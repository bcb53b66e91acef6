"""What the pages share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, cast

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.forms import BaseForm, ChoiceField
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods

from annotator.domain.access import access_project
from annotator.domain.errors import Forbidden, NotFound, as_refusal
from annotator.models.people import Role
from learning.types import MisstepError

P = "p/<slug:slug>/"
PageView = Callable[..., HttpResponseBase]


def project_view(role: Role, *methods: str) -> Callable[[PageView], PageView]:
    """Make `view(request, access, ...)` a page under a project, for `role` and above. GET alone by default."""

    def decorate(view: PageView) -> PageView:
        @login_required
        @require_http_methods(list(methods or ["GET"]))
        @wraps(view)
        def guarded(request: HttpRequest, slug: str, **arguments: Any) -> HttpResponseBase:
            access = request.META["misstep.access"] = access_project(signed_in(request), slug, role)
            return view(request, access, **arguments)

        vars(guarded)["role"] = role
        return guarded

    return decorate


def signed_in(request: HttpRequest) -> User:
    return cast(User, request.user)


def posted(request: HttpRequest) -> QueryDict | None:
    """A form's data. Unlike `request.POST or None`, an empty submission still counts as one."""
    return request.POST if request.method == "POST" else None


def project_context(request: HttpRequest) -> dict[str, Any]:
    access = request.META.get("misstep.access")
    # A live page's refresh must not use up the messages that the next whole page is to show.
    quiet: dict[str, Any] = {"messages": []} if "X-Live" in request.headers else {}
    return quiet | ({"access": access, "project": access.project} if access else {})


def paginate(request: HttpRequest, rows: Any, size: int = 50, key: str = "page") -> "Page[Any]":
    return Paginator(rows, size).get_page(request.GET.get(key))


def search(request: HttpRequest, rows: QuerySet[Any], field: str) -> QuerySet[Any]:
    """The rows whose `field` holds the address's `q`, which partials/search.html sets."""
    text = request.GET.get("q", "").strip()
    return rows.filter(**{f"{field}__icontains": text}) if text else rows


def choice_filter(choices: Any, **options: Any) -> ChoiceField:
    return ChoiceField(choices=[("", "Any"), *choices], required=False, **options)


def read_filters(form: BaseForm) -> dict[str, Any]:
    """The filters that are set. One that makes no sense is left out, and the form says why."""
    form.is_valid()
    return {name: value for name, value in form.cleaned_data.items() if value not in (None, "")}


@contextmanager
def refusals_on(form: BaseForm) -> Iterator[None]:
    """Show a refusal beside the form's field, so that nothing typed is lost. The block is left early."""
    try:
        yield
    except (Forbidden, NotFound):
        raise
    except MisstepError as error:
        field = as_refusal(error).field
        form.add_error(field if field in form.fields else None, str(error))


class RefusalMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, MisstepError):
            return _error(request, as_refusal(error).status, str(error))
        return None


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _error(request, 403, "You may not do that.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _error(request, 404, "There is nothing at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    message = "Something went wrong on the server. Its log has the details."
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=500)
    # Without the request, since showing who is signed in needs the database, which may be what failed.
    return HttpResponse(render_to_string("error.html", {"status": 500, "message": message}), status=500)


def _error(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=status)
    # A refused button leads back to the page that held it.
    origin = request.headers.get("Referer", "") if request.method == "POST" else ""
    back = origin if url_has_allowed_host_and_scheme(origin, request.get_host()) else ""
    return render(request, "error.html", {"status": status, "message": message, "back": back}, status=status)
