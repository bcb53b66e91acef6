"""The console's smaller lists and forms, and their twins over REST."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotator.domain.people import people
from annotator.domain.verifiers import verifiers
from tests.labeling import add_gold

API = "/api/v1/projects/algebra/"


def test_a_site_admin_deactivates_a_user_but_not_themselves(cast, rest):
    root, ann = rest(cast.root), rest(cast.ann)
    changed = root.patch("/api/v1/users/ann/", {"active": False, "email": "thief@example.org"}).json()
    assert (changed["active"], changed["site_admin"], changed["email"]) == (False, False, "")
    assert ann.get("/api/v1/tokens/").status_code == 401
    assert root.patch("/api/v1/users/root/", {"site_admin": False}).status_code == 409
    listed = root.get("/api/v1/users/").json()["results"]
    assert [user["username"] for user in listed if user["site_admin"] or not user["active"]] == [
        "ann",
        "root",
    ]


def test_a_preview_shows_records_and_bad_rows_and_keeps_nothing(project, cast, rest):
    rows = b'{"problem": "1 + 1?", "steps": ["2"], "label": -1}\n{"problem": "2 + 2?", "steps": ["5"], "label": 7}\n'
    body = {"file": SimpleUploadedFile("rows.jsonl", rows)}
    preview = rest(cast.admin).post(f"{API}imports/preview/", body, format="multipart").json()
    assert [record["problem"] for record in preview["records"]] == ["1 + 1?"]
    assert [bad["row"] for bad in preview["bad_rows"]] == [2]
    assert not project.uploads.exists()
    assert not project.solutions.exists()


def test_gold_that_was_reported_broken_is_listed(project, cast, rest):
    [gold] = add_gold(project, 1)
    member = people.add_member(project, cast.ann, "expert")
    member.assignments.create(solution=gold, kind="gold", state="broken", note="Unreadable.")
    reports = rest(cast.admin).get(f"{API}gold-reports/").json()["results"]
    assert reports == [{"solution": gold.pk, "username": "ann", "note": "Unreadable."}]


@pytest.mark.parametrize("page", ["verifiers", "models"])
def test_a_short_list_is_searched_in_its_address(project, cast, pages, page):
    for name in ("alder", "birch"):
        verifiers.add_verifier(project, name, "served", endpoints=["http://127.0.0.1:9/v1"])
    found = pages(cast.admin).get(f"/p/algebra/{page}/?q=BIR").context["page"]
    assert [row.name for row in found] == ["birch"]
    empty = pages(cast.admin).get(f"/p/algebra/{page}/?q=cedar").text
    assert "Nothing matches" in empty
    assert " yet</h2>" not in empty
