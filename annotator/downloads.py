"""Answering a page's or a REST client's request for a file."""

from django.http import HttpRequest, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.utils.cache import get_conditional_response
from django.utils.http import content_disposition_header, quote_etag

from annotator.domain.downloads import Download


def send(request: HttpRequest, download: Download) -> HttpResponseBase:
    etag = quote_etag(download.etag)
    response: HttpResponseBase | None = get_conditional_response(request, etag=etag)
    if response is None:
        response = StreamingHttpResponse(download.open(), content_type=download.media_type)
        response["Content-Disposition"] = content_disposition_header(True, download.name) or ""
        if download.size is not None:
            response["Content-Length"] = download.size
    response["ETag"] = etag
    response["Cache-Control"] = "private, no-cache"
    return response
