"""Only committed writes are logged, so these tests commit theirs."""

import getpass

import pytest
from django.core.management import call_command
from django.test import Client

from annotator.models.audit_log import AuditEntry
from tests.factories import add_solutions
from tests.labeling import API, seat, start_round
from tests.site.test_people import sign_up

pytestmark = pytest.mark.django_db(transaction=True)
PAGES = "/p/algebra/"


def logged(*fields):
    return list(AuditEntry.objects.order_by("pk").values_list(*fields))


def test_a_page_a_route_and_a_command_each_say_who_changed_what(project, cast, pages, rest):
    add_solutions(project, 2)
    pages(cast.admin).post(PAGES + "people/", {"username": "ann", "role": "reviewer", "add": ""})
    rest(cast.root).patch(API, {"bench_share": 0.2, "guidelines": "Be strict."})
    call_command("round", "launch", project="algebra", budget=2, strategy="random", detach=True)
    rest(cast.admin).post(f"/api/v1/jobs/{project.jobs.get().pk}/pause/")
    assert logged("project__slug", "actor", "door", "action") == [
        ("algebra", "admin", "page", "Added a member or set a role"),
        ("algebra", "root", "rest", "Changed the settings"),
        ("algebra", getpass.getuser(), "command", "Launched a round"),
        ("algebra", "admin", "rest", "Paused a job"),
    ]
    role, settings, launch, _ = rest(cast.admin).get(API + "audit-log/").json()["results"]
    assert role["details"] == {"username": "ann", "role": "reviewer"}
    assert settings["changes"] == {"bench_share": [0.1, 0.2], "guidelines_version": [1, 2]}
    assert launch["details"]["budget"] == "2"
    page = pages(cast.admin).get(PAGES + "settings/audit-log/?actor=root").text
    assert "0.1 → <b>0.2</b>" in page
    assert "reviewer" not in page


def test_what_changes_nothing_is_not_logged_nor_is_labelling(project, cast, pages, rest):
    start_round(project)
    # The guidelines are written before the shares are refused, and rolled back.
    assert rest(cast.admin).patch(API, {"guidelines": "New", "bench_share": 2}).status_code == 400
    assert rest(cast.ann).patch(API, {"name": "Mine"}).status_code == 403
    pages(cast.admin).post(PAGES + "settings/guidelines/preview/", {"guidelines": "Draft"})
    pages(cast.admin).post(PAGES + "people/", {"username": "nobody", "role": "expert", "add": ""})
    Client().post("/sign-in/", {"username": "ann", "password": "wrong"})
    for expert in seat(rest, cast.ann, cast.bob, cast.cy):
        expert.label(2, "An answer.")
    assert logged("action") == []


def test_no_secret_reaches_the_log_and_accounts_are_for_site_admins_to_see(project, cast, pages, rest):
    root = rest(cast.root)
    link = root.post(API + "invitations/", {}).json()["link"]
    sign_up(link, "newcomer")
    hook = root.post(API + "webhooks/", {"url": "http://127.0.0.1:1/PATH-SECRET"}).json()
    pages(cast.ann).post("/account/tokens/", {"name": "ci", "scope": "full"})
    assert logged("project__slug", "actor") == [
        ("algebra", "root"),
        ("algebra", "newcomer"),
        ("algebra", "root"),
        (None, "ann"),
    ]
    everything = root.get("/api/v1/audit-log/").text
    for secret in (link.split("/")[-2], "plum-lantern-47", "PATH-SECRET", hook["secret"], "mst_"):
        assert secret not in everything
    assert rest(cast.admin).get("/api/v1/audit-log/").status_code == 403
    assert pages(cast.admin).get("/audit-log/").status_code == 403
