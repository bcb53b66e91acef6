"""What every request passes through, page or REST: its limits, its log line, and a plain answer to an outage."""

import logging
import time
from collections.abc import Callable
from ipaddress import ip_address
from typing import Any

from django.conf import settings
from django.db import DataError, InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from annotator.domain.access import access_project
from annotator.domain.errors import Refused
from annotator.local import disk
from annotator.logs import facts
from annotator.models.people import Role
from learning.records.limits import FILE_BYTES

logger = logging.getLogger("annotator.requests")


class Guard:
    """It stands before the CSRF check, which reads a form's whole body whoever sent it."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        start = time.perf_counter()
        response = _refuse_malformed(request) or self.get_response(request)
        if logger.isEnabledFor(logging.INFO) and request.path != "/healthz":
            _log(request, response, time.perf_counter() - start)
        return response

    def process_view(
        self, request: HttpRequest, view: Any, args: Any, kwargs: dict[str, Any]
    ) -> HttpResponse | None:
        """A body too large for memory is spooled to disk. Only a project's admin may send one."""
        if (length := _length(request)) <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            return None
        try:
            # A REST view checks the token and the role itself before it reads the body.
            if not _is_rest(request):
                if not (request.user.is_authenticated and "slug" in kwargs):
                    return _answer(request, 403, "Sign in as the project's admin to upload a file.")
                access_project(request.user, kwargs["slug"], Role.ADMIN)
            # Once as it arrives, and once in storage.
            disk.require_room(settings.SCRATCH, 2 * length)
        except Refused as refusal:
            return _answer(request, refusal.status, str(refusal))
        except disk.DiskFull as error:
            return _answer(request, 507, str(error))
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if disk.is_full_disk(error):
            logger.error("%s", error)
            return _answer(request, 507, disk.FULL)
        if isinstance(error, OperationalError | InterfaceError):
            logger.error("The database is out of reach: %s", error)
            return _answer(request, 503, explain_outage())
        if isinstance(error, DataError):
            cause = str(error).partition("\n")[0]
            return _answer(request, 400, f"A value in this request cannot be stored: {cause}.")
        return None


def explain_outage() -> str:
    if settings.PRIVATE_DATABASE and not disk.has_room(settings.HOME):
        return disk.FULL
    return "The database is out of reach. What was saved before is safe. Try again in a moment."


def client_address(request: HttpRequest) -> str | None:
    """Behind the TLS proxy, the address that it appended. A client can forge any earlier one."""
    if settings.BEHIND_PROXY:
        try:
            return str(ip_address(request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()))
        except ValueError:
            pass
    return request.META.get("REMOTE_ADDR")


def _refuse_malformed(request: HttpRequest) -> HttpResponse | None:
    if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
        return _answer(request, 400, "An address cannot hold a NUL character.")
    if "HTTP_TRANSFER_ENCODING" in request.META:
        return _answer(request, 411, "Send the body with a Content-Length header.")
    if request.content_type == "multipart/form-data":
        if _length(request) > FILE_BYTES:
            return _answer(request, 413, f"A file may hold {FILE_BYTES >> 30} GiB. Import it in parts.")
    elif _length(request) > (limit := settings.DATA_UPLOAD_MAX_MEMORY_SIZE):
        return _answer(request, 413, f"A body may hold {limit >> 20} MiB. Upload anything larger as a file.")
    return None


def _length(request: HttpRequest) -> int:
    length = str(request.META.get("CONTENT_LENGTH", ""))
    return int(length) if length.isdecimal() else 0


def _is_rest(request: HttpRequest) -> bool:
    return request.path.startswith("/api/v1/")


def _answer(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if _is_rest(request):
        return JsonResponse({"detail": message}, status=status)
    # Without the request, since showing who is signed in needs the database.
    return HttpResponse(render_to_string("error.html", {"status": status, "message": message}), status=status)


def _log(request: HttpRequest, response: HttpResponse, seconds: float) -> None:
    """The route's pattern, not the path, which may hold a one-time link's secret."""
    match = request.resolver_match
    # Only a user who is loaded already: logging must not query the database.
    user = request.META.get("misstep.user") or getattr(request, "_cached_user", None)
    line = facts(
        method=request.method,
        route=match and f"/{match.route}",
        project=match and match.kwargs.get("slug"),
        status=response.status_code,
        ms=round(1000 * seconds),
        user=getattr(user, "username", None),
        address=client_address(request),
    )
    logger.info("request", extra=line)
