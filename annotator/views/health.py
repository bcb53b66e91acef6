from django.db import DatabaseError, connection
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from annotator.views.guards import explain_outage


@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        return HttpResponse(explain_outage(), "text/plain", status=503)
    return HttpResponse("ok", "text/plain")


urlpatterns = [path("healthz", healthz)]
