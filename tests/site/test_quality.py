"""Figures, the time sheet and the rules."""

import csv
from datetime import timedelta

import pytest
from django.utils import timezone

from annotator.domain.people import accounts, people
from annotator.models.labeling import Annotation, Assignment
from tests.labeling import API, add_gold, seat, start_round, vote


def counts(share):
    return share["hits"], share["of"]


def take(expert, seconds):
    """A claim made `seconds` ago, and more."""
    held = expert.claim()
    Assignment.objects.filter(pk=held).update(held_at=timezone.now() - timedelta(seconds=seconds + 60))
    return held


def test_figures_per_round_and_per_expert_have_their_sample_sizes(project, experts, admin):
    round = start_round(project, 3)
    for votes in [(2, 3, 3), (-1, -1, 0), (1, 1, 1)]:
        for expert, index, seconds in zip(experts, votes, (10, 20, 60), strict=False):
            expert.send(take(expert, seconds), index, seconds=seconds)
    add_gold(project, 1, gold_rate=1)
    start_round(project)
    experts[0].label(3)

    figures = admin.get(f"{API}quality/?round={round.number}").json()
    [whole], ann = figures["rounds"], figures["experts"][0]
    assert (counts(whole["agreement"]["exact"]), counts(whole["agreement"]["windowed"])) == ((5, 9), (7, 9))
    # Of 9 votes, 4 of the 9 pairs within cases differ, and 31 of all 36 pairs.
    assert whole["agreement"]["alpha"] == pytest.approx(1 - (4 / 9) / (31 / 36))
    assert (counts(whole["disputes"]), whole["answers"], whole["median_seconds"]) == ((1, 3), 9, 20)
    assert (counts(ann["agreement"]["exact"]), counts(ann["agreement"]["windowed"])) == ((3, 6), (5, 6))
    assert (counts(ann["disputes"]), ann["median_seconds"], counts(ann["gold"]["exact"])) == (
        (1, 3),
        10,
        (0, 0),
    )

    figures = admin.get(f"{API}quality/").json()
    for gold in (figures["rounds"][0]["gold"], figures["experts"][0]["gold"]):
        assert (counts(gold["exact"]), counts(gold["windowed"])) == ((0, 1), (1, 1))


def test_with_every_vote_correct_alpha_is_undefined_and_a_pair_with_no_shared_case_has_no_figure(
    project, cast, pages, experts, admin
):
    vote(project, experts, -1, -1, -1)
    agreement = admin.get(f"{API}quality/").json()["rounds"][0]["agreement"]
    assert (agreement["exact"]["value"], agreement["alpha"]) == (1, None)
    pairs = {pair["username"]: pair["agreement"] for pair in admin.get(f"{API}experts/ann/").json()["pairs"]}
    assert {name: pair["exact"]["value"] for name, pair in pairs.items()} == {"bob": 1, "cy": 1, "dee": None}
    page = pages(cast.admin).get("/p/algebra/quality/experts/ann/").text
    assert "100.0%" in page and "undefined" in page and page.count("No shared case") == 1


def test_the_time_sheet_covers_every_kind_of_work_by_person_and_day(
    project, cast, rest, pages, experts, admin
):
    ann, bob, cy, _ = experts
    case = start_round(project).cases.get()
    ann.send(take(ann, 100), -1, seconds=100)
    Annotation.objects.update(created_at=timezone.now() - timedelta(days=2))
    bob.label(-1, seconds=0)
    cy.label(2, seconds=0)
    rest(cast.reviewer).post(
        f"{API}cases/{case.pk}/adjudicate/", {"first_error": 2, "reason": "x", "seconds": 90}
    )
    add_gold(project, 1, gold_rate=1)
    start_round(project)
    ann.send(take(ann, 30), 2, seconds=30)
    ann.client.post(f"/api/v1/assignments/{take(ann, 6)}/decline/", {"reason": "outside", "seconds": 6})

    text = admin.get(f"{API}timesheet.csv").text
    rows = [row for row in csv.DictReader(text.splitlines()) if float(row["seconds"])]
    assert [{k: v for k, v in row.items() if k != "date" and v != "0"} for row in rows] == [
        {"username": "ann", "items": "2", "hours": "0.01", "seconds": "36.0"}
        | {"declining seconds": "6.0", "gold seconds": "30.0"},
        {
            "username": "reviewer",
            "items": "1",
            "hours": "0.025",
            "seconds": "90.0",
            "adjudication seconds": "90.0",
        },
        {"username": "ann", "items": "1", "hours": "0.028", "seconds": "100.0", "labelling seconds": "100.0"},
    ]
    assert pages(cast.admin).get("/p/algebra/quality/timesheet/?csv=1").text == text
    day = rows[2]["date"]
    assert [
        row["seconds"] for row in admin.get(f"{API}timesheet/?start={day}&end={day}").json()["results"]
    ] == [100]
    assert list(admin.get(f"{API}timesheet/?start={day}&end=2001-01-01").json()) == ["end"]


def test_a_username_that_looks_like_a_formula_stays_text_in_the_time_sheet(project, rest, admin):
    people.add_member(project, user := accounts.ensure_user("@SUM"), "expert")
    vote(project, seat(rest, user), -1)
    assert not next(csv.DictReader(admin.get(f"{API}timesheet.csv").text.splitlines()))[
        "username"
    ].startswith("@")


def test_rules_change_by_rest_and_by_page_within_their_bounds(project, cast, pages, admin):
    assert list(admin.patch(f"{API}rules/", {"gold_rate": 5}).json()) == ["gold_rate"]
    rules = admin.patch(f"{API}rules/", {"hold_minutes": 10}).json()
    assert (rules["hold_minutes"], rules["skip_third_expert"]) == (10, False)
    pages(cast.admin).post("/p/algebra/quality/rules/", rules | {"skip_third_expert": "on"})
    assert admin.get(f"{API}rules/").json() == rules | {"skip_third_expert": True}
