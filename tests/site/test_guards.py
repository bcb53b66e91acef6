"""What is refused before any route sees it, and what an outage looks like."""

import errno
import io
import json
import logging
import shutil
from types import SimpleNamespace

import pytest
from django.db import OperationalError
from django.test import Client

from annotator.domain.people import accounts
from annotator.logs import JsonLines, TextLines, facts
from learning.records.limits import FILE_BYTES

P = "/api/v1/projects/algebra/"
UPLOADS = [f"{P}imports/", "/p/algebra/imports/"]


class Unread(io.RawIOBase):
    def read(self, size=-1):
        pytest.fail("The body was read.")

    readline = read


def announce(client, path, size, content_type="multipart/form-data; boundary=x"):
    """Send the headers of a large request. Reading its body fails the test."""
    client.handler.enforce_csrf_checks = True
    client.cookies["csrftoken"] = "a" * 32
    body = {"CONTENT_LENGTH": str(size), "wsgi.input": Unread()}
    return client.generic("POST", path, "x", content_type, **body)


def test_only_a_projects_admin_gets_an_upload_spooled(cast, rest, pages):
    for client_for, path, unknown in zip((rest, pages), UPLOADS, (401, 403), strict=True):
        clients = [Client(), client_for(cast.stranger), client_for(cast.reviewer)]
        assert [announce(client, path, 2**30).status_code for client in clients] == [unknown, 404, 403]
    assert announce(Client(), "/sign-in/", 2**30).status_code == 403


def test_an_oversized_body_is_refused_unread_even_from_an_admin(cast, rest, pages):
    for client, path in zip((rest(cast.admin), pages(cast.admin)), UPLOADS, strict=True):
        assert "64 GiB" in announce(client, path, FILE_BYTES + 1).text
        assert announce(client, path, 2**23, "application/json").status_code == 413


def test_an_upload_that_would_fill_the_disk_is_refused_unread(cast, rest, pages, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda place: SimpleNamespace(free=2**30))
    for client, path in zip((rest(cast.admin), pages(cast.admin)), UPLOADS, strict=True):
        refusal = announce(client, path, 2**29)
        assert refusal.status_code == 507 and "disk is too full" in refusal.text


@pytest.mark.parametrize("path", [f"{P}members/a%00b/", f"{P}solutions/?q=%00", "/sign-in/?next=%00"])
def test_a_nul_in_an_address_is_refused(cast, rest, path):
    refusal = rest(cast.admin).get(path)
    assert refusal.status_code == 400 and "NUL" in refusal.text


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("[" * 40 + "]" * 40, "32 levels"),
        ('{"a":' * 100_000, "32 levels"),
        ('{"budget": 99999999999999999999}', "64 bits"),
        ('{"budget": 1e999}', "double"),
        ('{"budget": NaN}', "NaN"),
        ('{"budget": ' + "9" * 5000 + "}", "parse error"),
    ],
    ids=range(6),
)
def test_json_that_cannot_be_stored_is_refused_with_its_cause(cast, rest, body, cause):
    refusal = rest(cast.admin).post(f"{P}rounds/", body, content_type="application/json")
    assert refusal.status_code == 400 and cause in refusal.json()["detail"]


def test_options_is_refused_and_is_no_server_error(cast, rest):
    assert rest(cast.admin).options(f"{P}rounds/").status_code == 405


def test_characters_that_cannot_be_stored_are_shown_as_such(cast, rest):
    body = json.dumps({"name": "a\0b\ud800 \\u0000"})
    made = rest(cast.ann).post("/api/v1/tokens/", body, content_type="application/json")
    assert made.json()["name"] == "a\ufffdb\ufffd \\u0000"


def test_a_nul_that_a_form_lets_through_to_the_database_is_a_refusal(cast, pages):
    assert pages(cast.root).post("/users/", {"username": "a\0", "action": "reset"}).status_code == 400


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [(OperationalError("gone"), 503, "out of reach"), (OSError(errno.ENOSPC, "full"), 507, "disk is full")],
)
def test_an_outage_is_named_on_pages_and_over_rest(cast, rest, pages, monkeypatch, error, status, words):
    def fail(*arguments, **options):
        raise error

    clients = {"/api/v1/tokens/": rest(cast.ann), "/account/tokens/": pages(cast.ann)}
    monkeypatch.setattr(accounts, "create_token", fail)
    for path, client in clients.items():
        reply = client.post(path, {"name": "ci", "scope": "full"})
        assert reply.status_code == status and words in reply.text


def test_a_request_is_logged_by_its_route_and_user(cast, rest, pages, caplog):
    with caplog.at_level(logging.INFO, "annotator.requests"):
        rest(cast.admin).get(P)
        pages(cast.ann).get("/join/a-secret-link/")
    first, second = (
        json.loads(JsonLines().format(record)) for record in caplog.records if hasattr(record, "facts")
    )
    assert (first["user"], first["project"], first["status"]) == ("admin", "algebra", 200)
    assert (second["route"], second["status"]) == ("/join/<str:secret>/", 404)


@pytest.mark.parametrize("formatter", [JsonLines(), TextLines()])
@pytest.mark.parametrize(
    "leak",
    [
        "mst_HIDDEN-123",
        "/join/HIDDEN/",
        "/reset/MQ/HIDDEN/",
        "redis://:HIDDEN@broker/0",
        "Bearer HIDDEN",
        "password=HIDDEN",
    ],
)
def test_no_log_line_or_traceback_holds_a_secret(formatter, leak):
    error = ValueError(leak)
    fields = {"msg": "At %s", "args": (leak,), "exc_info": (ValueError, error, None), **facts(job=7)}
    line = formatter.format(logging.makeLogRecord(fields))
    assert "HIDDEN" not in line and line.count("***") == 2 and "job" in line
