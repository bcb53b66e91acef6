"""Every route of the URL configuration, tried by every kind of visitor against the table in routes.txt."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.db import transaction
from django.test import Client
from django.urls import get_resolver
from rest_framework.test import APIClient

from annotator.domain.people import accounts, people
from tests.site.world import SECRET, build_world

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
ADMINS = {"admin", "site admin"}
MEMBERS = {"holder", "expert", "reviewer", *ADMINS}
USERS = {"non-member", "other admin", *MEMBERS}
ALLOWED = {
    "anyone": {"stranger", "release token", *USERS},
    "user": USERS,
    "expert": MEMBERS,
    "holder": {"holder"},
    "reviewer": {"reviewer", *ADMINS},
    "judge": {"reviewer"},
    "admin": ADMINS,
    "releases": {"release token", *ADMINS},
    "site": {"site admin"},
}
# Good enough for any route to get past its checks of the body, and reach the object.
BODY = {
    "first_error": 1,
    "explanation": "Why.",
    "reason": "later",
    "experts": 1,
    "gold": True,
    "faithful": True,
}
BODY |= {"subjects": [], "sound": True, "state": "cleared"}


def read_table():
    lines = (Path(__file__).parent / "routes.txt").read_text().splitlines()
    rows = [line.split() for line in lines if line.startswith("/")]
    return {route: dict(rule.split(":") for rule in rules) for route, *rules in rows}


def list_routes(patterns, prefix="/"):
    for pattern in patterns:
        if hasattr(pattern, "url_patterns"):
            yield from list_routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)


def shape(route):
    return re.sub(r"<[^>]+>|\{[^}]+}", "*", route.partition("?")[0])


TABLE = read_table()


def test_the_table_lists_every_route_and_no_other():
    found, listed = set(map(shape, list_routes(get_resolver().url_patterns))), set(map(shape, TABLE))
    assert not found - listed, "Say in routes.txt who may use these."
    assert not listed - found


@pytest.fixture
def world(project, cast, rest, pages, run_jobs):
    people.add_member(project, cast.root, "expert")
    people.add_member(people.create_project("other"), other := accounts.ensure_user("other"), "admin")
    users = {"holder": cast.ann, "expert": cast.bob, "reviewer": cast.reviewer, "admin": cast.admin}
    users |= {"site admin": cast.root, "non-member": cast.stranger, "other admin": other}
    with build_world(project, cast, rest, run_jobs) as names:
        scripts = {name: rest(user) for name, user in users.items()}
        scripts |= {"stranger": APIClient(), "release token": rest(cast.admin, "releases")}
        browsers = {name: pages(user) for name, user in users.items()} | {"stranger": Client()}
        yield SimpleNamespace(names=names, scripts=scripts, browsers=browsers)


def visitors(world, route):
    return world.scripts if route.startswith("/api/v1/") else world.browsers


def send(client, method, path):
    """Whatever the request changes is undone."""
    cookies = client.cookies.output(header="", sep=";")
    with transaction.atomic():
        body = BODY if method == "POST" or (method != "GET" and isinstance(client, APIClient)) else None
        reply = getattr(client, method.lower())(path, body)
        reply.body = reply.getvalue()
        transaction.set_rollback(True)
    client.cookies.clear()
    client.cookies.load(cookies)
    return reply


def turns_away(reply):
    # The workbench's script takes a 409 in plain text to mean that the case is not this expert's.
    if reply.status_code == 409:
        return reply["Content-Type"].startswith("text/plain")
    return reply.status_code in (401, 403, 404) or reply.get("Location", "").startswith("/sign-in/?next=")


@pytest.mark.timeout(1200)
def test_each_route_admits_whom_the_table_names_and_nobody_else(world):
    wrong = []
    for route, rules in TABLE.items():
        path = route.format(**world.names)
        for method, rule in rules.items():
            for who, client in visitors(world, route).items():
                reply = send(client, method, path)
                failed = reply.status_code >= 500 or reply.status_code == 405
                if failed or turns_away(reply) == (who in ALLOWED[rule]):
                    wrong.append(f"{method} {route} gives the {who} {reply.status_code}")
                if SECRET.encode() in reply.body:
                    wrong.append(f"{method} {route} shows the {who} a key")
                if "default-src 'self'" not in reply["Content-Security-Policy"]:
                    wrong.append(f"{method} {route} has no Content-Security-Policy")
        insider = visitors(world, route)["site admin"]
        for method in set(METHODS) - rules.keys():
            if send(insider, method, path).status_code != 405:
                wrong.append(f"{method} {route} is not in the table")
    assert not wrong, "\n".join(wrong)


def test_another_projects_admin_reaches_none_of_our_objects_through_their_own_project(world):
    wrong = []
    for route, rules in TABLE.items():
        if "{slug}" in route and set(re.findall(r"\{(\w+)}", route)) - {"slug", "jsonl", "shape"}:
            path = route.format(**world.names | {"slug": "other"})
            for method in rules:
                if not turns_away(reply := send(visitors(world, route)["other admin"], method, path)):
                    wrong.append(f"{method} {route} gives {reply.status_code}")
    assert not wrong, "\n".join(wrong)


def test_no_page_takes_a_post_from_another_site_and_no_rest_route_takes_a_cookie(world):
    browser, wrong = world.browsers["site admin"], []
    browser.handler.enforce_csrf_checks = True
    for route, rules in TABLE.items():
        for method, rule in rules.items():
            is_rest = route.startswith("/api/v1/")
            if rule != "anyone" if is_rest else method != "GET":
                reply = send(browser, method, route.format(**world.names))
                if reply.status_code != (401 if is_rest else 403):
                    wrong.append(f"{method} {route} gives {reply.status_code}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("verifiers/", {"name": "v", "model": "/etc"}),
        ("verifiers/", {"name": "v", "model": "owner/name"}),
        ("verifiers/", {"name": "v", "model": "served", "endpoint": "http://127.0.0.1:9/v1"}),
        ("imports/", {"dataset": "/etc"}),
    ],
)
def test_a_projects_admin_cannot_name_a_path_or_an_endpoint(project, cast, rest, route, body):
    project.language_models.create(name="served", endpoints=["http://127.0.0.1:8/v1"], api_key=SECRET)
    assert rest(cast.admin).post(f"/api/v1/projects/algebra/{route}", body).status_code == 403
