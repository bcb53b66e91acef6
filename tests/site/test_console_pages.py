"""What the console's pages share: their section, their wording, their lists and their errors."""

import re

import pytest
from django.test import Client

from annotator.domain.jobs import jobs
from annotator.domain.rounds import launching
from annotator.domain.rounds.rounds import STAGES
from annotator.domain.verifiers import verifiers
from annotator.models.jobs import JobLine
from tests.factories import add_solutions
from tests.labeling import API, start_round
from tests.site.test_routes import TABLE
from tests.site.world import build_world

PAGES = "/p/algebra/"


@pytest.fixture
def browser(cast, pages):
    return pages(cast.admin)


def test_every_page_of_a_project_marks_one_section(project, cast, rest, pages, run_jobs):
    root, marked = pages(cast.root), {}
    with build_world(project, cast, rest, run_jobs) as names:
        for route, rules in TABLE.items():
            if route.startswith("/p/") and rules.get("GET") in ("admin", "reviewer"):
                page = root.get(route.format(**names)).getvalue().decode(errors="replace")
                if sidebar := re.search(r'<nav aria-label="Project">.*?</nav>', page, re.DOTALL):
                    marked[route] = re.findall(r'aria-current="page">([^<]+)', sidebar[0])
    assert [route for route, sections in marked.items() if len(sections) != 1] == []
    assert marked["/p/{slug}/models/"] == marked["/p/{slug}/training/"] == ["Verifiers"]
    assert marked["/p/{slug}/traces/decontamination/"] == ["Traces"]


def test_one_of_a_thing_is_not_plural(project, browser):
    start_round(project, 1)
    start_round(project, 2)
    assert "of 1 case<" in browser.get(PAGES + "rounds/1/").text
    assert "of 2 cases<" in browser.get(PAGES + "rounds/2/").text


def test_two_lists_on_a_page_turn_their_own_pages(project, browser):
    critic = project.language_models.create(name="critic")
    sets = [
        project.critique_sets.create(job=project.jobs.create(kind="critique"), critic=critic, kind="mirror")
        for _ in range(21)
    ]
    oldest, first = f">Set {sets[0].pk}<", browser.get(PAGES + "mirror/?page=3").text
    assert oldest not in first
    assert 'href="?page=3&amp;sets=2"' in first
    assert oldest in browser.get(PAGES + "mirror/?sets=2").text


def test_a_point_of_a_curve_is_no_blank_line_of_the_log(project, cast, rest, browser):
    job = project.jobs.create(kind="train")
    jobs.append_log(job, ["Begun."])
    JobLine.objects.create(job=job, data={"phase": "rft", "step": 1, "loss": 3})
    lines = rest(cast.admin).get(f"/api/v1/jobs/{job.pk}/log/").json()["results"]
    assert [line["text"] for line in lines] == ["Begun."]
    assert browser.get(f"{PAGES}jobs/{job.pk}/log.txt").getvalue().count(b"\n") == 1


def test_the_estimate_says_what_the_last_round_took_after_its_labels(
    project, cast, rest, browser, monkeypatch
):
    monkeypatch.setattr(launching, "check_training", lambda *_: {"preset": "small", "notes": []})
    add_solutions(project, 5)
    model = project.language_models.create(name="own", weights="models/own")
    trained = verifiers.register_verifier(model, "round-1")

    def estimate(**plan):
        return rest(cast.admin).post(API + "rounds/estimate/", {"budget": 2, **plan}).json()

    assert estimate()["precedent"] is None
    project.rounds.create(number=1, budget=1, strategy="random", train=True, state="done", trained=trained)
    for number, kind, tokens in [
        (1, "scoring", 1),
        (1, "training", 5000),
        (1, "evaluating", 70),
        (2, "training", 9),
    ]:
        project.jobs.create(kind=kind, handler=STAGES[kind], params={"number": number}, tokens=tokens)
    assert estimate()["precedent"] == {"round": 1, "training": 5000, "evaluating": 70, "refreshing": 0}
    assert estimate(train=False)["precedent"] is None
    form = {"budget": 2, "purpose": "train", "strategy": "random", "train": "on"}
    assert "took 5,000 output tokens to train" in browser.get(PAGES + "rounds/launch/estimate/", form).text


@pytest.mark.parametrize(
    ("origin", "leads_back"),
    [("http://testserver/p/algebra/jobs/", True), ("http://elsewhere.test/", False), ("javascript:0", False)],
)
def test_a_refused_button_leads_back_only_to_a_page_of_this_site(project, browser, origin, leads_back):
    job = project.jobs.create(kind="import", state="succeeded")
    reply = browser.post(f"{PAGES}jobs/{job.pk}/resume/", headers={"Referer": origin})
    assert reply.status_code == 409
    assert (f'<a href="{origin}">Back to the page' in reply.text) == leads_back


def test_a_stale_form_is_refused_on_a_page_of_our_own(db):
    reply = Client(enforce_csrf_checks=True).post("/sign-in/")
    assert reply.status_code == 403
    assert "This form has expired" in reply.text


def test_a_changed_password_is_confirmed(cast, pages):
    cast.ann.set_password("old")
    cast.ann.save()
    form = {"old_password": "old", "new_password1": "plum-lantern-47", "new_password2": "plum-lantern-47"}
    assert "Your password was changed." in pages(cast.ann).post("/account/password/", form, follow=True).text
    cast.ann.refresh_from_db()
    assert cast.ann.check_password("plum-lantern-47")
