"""Nothing that an expert can reach tells of a peer's answer, a model's vote, the queue's reasons or gold."""

import re

import pytest
from django.urls import URLResolver, get_resolver

from annotator.domain.labeling.cases import Pick, open_cases
from annotator.models.labeling import Assignment
from tests.factories import add_solutions
from tests.labeling import API, add_gold, seat, start_round

SECRETS = re.compile(r"MARK-A|GOLD-REASON|uncertain|consistency|0\.3125|\bgold\b", re.IGNORECASE)


def every_route(patterns, prefix="/"):
    for entry in patterns:
        route = prefix + str(entry.pattern)
        yield from every_route(entry.url_patterns, route) if isinstance(entry, URLResolver) else [route]


def visit_everything(api, browser, ids):
    """Every route, with each id of the case at hand tried wherever a number goes."""
    for route in every_route(get_resolver().url_patterns):
        named = re.sub(r"<(str:)?username>", "ann", route.replace("<slug:slug>", "algebra"))
        for url in {re.sub(r"<[^>]+>", "x", re.sub(r"<int:\w+>", str(id), named)) for id in ids}:
            reply = (api if url.startswith("/api/v1/") else browser).get(url)
            body = b"".join(reply).decode(errors="replace")
            yield url, reply.status_code, body
            if reply.status_code == 405 or "This needs the" in body:  # No other id would get further.
                break


def test_no_page_or_route_shows_an_expert_what_a_peer_or_a_model_said(project, cast, rest, pages):
    ann, bob, cy = seat(rest, cast.ann, cast.bob, cast.cy)
    round = project.rounds.create(number=1, budget=2, state="annotating")
    open_cases(round, [Pick(solution.pk, "uncertain", 0.3125) for solution in add_solutions(project, 2)])
    holds = [ann.label(1, "MARK-A"), bob.label(1), cy.label(1), ann.label(2, "MARK-A")]
    add_gold(project, 1, gold_rate=1)
    holds += [bob.label(2), bob.claim()]
    rows = Assignment.objects.filter(pk__in=holds).values_list("pk", "case", "solution")
    ids = {1, *(id for row in rows for id in row if id)}

    opened = 0
    for url, status, body in visit_everything(bob.client, pages(cast.bob), ids):
        if status == 200 and "openapi" not in body[:2000].lower():  # The schema names every field.
            opened += 1
            assert not SECRETS.findall(body), url
        else:
            assert "MARK-A" not in body, url
    assert opened >= 12
    assert not SECRETS.findall(bob.ask().text)
    assert bob.send(holds[0], 3).status_code == 404


@pytest.mark.parametrize("role", ["reviewer", "admin"])
def test_an_open_cases_answers_are_hidden_from_those_who_review_too(project, cast, rest, pages, role):
    case, user = start_round(project).cases.get(), getattr(cast, role)
    seat(rest, cast.ann)[0].label(1, "MARK-A")
    for reply in (rest(user).get(f"{API}cases/{case.pk}/"), pages(user).get(f"/p/algebra/review/{case.pk}/")):
        assert reply.status_code == 200 and "MARK-A" not in reply.text


def test_hidden_gold_reads_like_a_real_case_before_and_after_it_settles(project, cast, rest):
    ann, bob, cy = seat(rest, cast.ann, cast.bob, cast.cy)
    add_gold(project, 1, gold_rate=1)
    start_round(project)
    gold, real = ann.label(2), ann.label(2)
    assert [Assignment.objects.get(pk=held).kind for held in (gold, real)] == ["gold", "seat"]
    add_gold(project, 0, gold_rate=0)

    def looks(held):
        task = ann.task(held)
        [row] = [row for row in ann.client.get(f"{API}assignments/").json()["results"] if row["id"] == held]
        status = ann.send(held, task["answer"]["first_error"] - 1).status_code
        same = {key: value for key, value in task.items() if key not in ("id", "expires_at", "solution")}
        return status, row["revisable"], row["state"], same, list(task["solution"])

    assert (before := looks(gold)) == looks(real)
    bob.label(1)
    cy.label(1)
    assert (after := looks(gold)) == looks(real)
    assert (before[:2], after[:2]) == ((200, True), (409, False))
