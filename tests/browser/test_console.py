"""Live pages, charts and previews, in a real browser."""

import pytest
from playwright.sync_api import expect

from annotator.domain.jobs import jobs
from annotator.models.jobs import Job, JobLine
from tests.factories import add_solutions
from tests.labeling import start_round


@pytest.fixture
def visit(live_server, open_tab, cast):
    return lambda address: open_tab(f"{live_server.url}/p/algebra/{address}", cast.admin)


@pytest.fixture
def job(project):
    return Job.objects.create(project=project, kind="train", state="running", token_cap=100)


def test_a_live_page_keeps_focus_scroll_and_what_was_typed(project, job, visit):
    round = start_round(project, 20)
    project.rounds.update(job=job)
    Job.objects.update(state="paused")
    tab = visit("rounds/1/")
    tab.select_option("#id_state", "agreed")
    tab.fill("#token-cap", "2500")
    tab.evaluate("scrollTo(0, 40)")
    round.cases.filter(pk=round.cases.first().pk).update(state="disputed")
    expect(tab.locator("#cases .badge.disputed")).to_be_visible()
    expect(tab.locator("#token-cap")).to_be_focused()
    expect(tab.locator("#token-cap")).to_have_value("2500")
    expect(tab.locator("#id_state")).to_have_value("agreed")
    assert tab.evaluate("scrollY") == 40


def test_a_log_is_followed_unless_the_reader_has_scrolled_back(job, visit):
    jobs.append_log(job, map(str, range(100)))
    log = visit(f"jobs/{job.pk}/").locator(".log")
    jobs.append_log(job, ["first news"] * 5)
    expect(log).to_contain_text("first news")
    assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 2
    log.evaluate("log => log.scrollTop = 30")
    jobs.append_log(job, ["second news"])
    expect(log).to_contain_text("second news")
    assert log.evaluate("log => log.scrollTop") == 30


def test_the_chart_library_is_loaded_when_a_chart_appears_and_the_chart_follows_its_job(job, visit):
    tab = visit(f"jobs/{job.pk}/")
    assert tab.evaluate("window.Chart") is None
    JobLine.objects.create(job=job, data={"phase": "rft", "step": 1, "loss": 3})
    expect(tab.locator("drawn-chart canvas")).to_be_visible()
    tab.get_by_text("Show the numbers").click()
    JobLine.objects.create(job=job, data={"phase": "rft", "step": 2, "loss": 1.25})
    expect(tab.get_by_role("cell", name="1.25")).to_be_visible()
    drawn = tab.locator("drawn-chart canvas").evaluate(
        "canvas => Chart.getChart(canvas).data.datasets[0].data"
    )
    assert drawn == [{"x": 1, "y": 3}, {"x": 2, "y": 1.25}]


def test_a_live_page_says_when_it_is_cut_off_and_recovers(job, visit):
    tab = visit(f"jobs/{job.pk}/")
    tab.wait_for_event("requestfinished", lambda request: request.headers.get("x-live"))
    tab.context.set_offline(True)
    expect(tab.get_by_role("alert")).to_contain_text("out of reach")
    Job.objects.update(state="succeeded")
    tab.context.set_offline(False)
    expect(tab.locator("#job[data-state=succeeded]:not([data-live])")).to_be_visible()
    expect(tab.get_by_role("alert")).to_have_count(0)


def test_the_estimate_follows_the_launch_form(project, visit):
    add_solutions(project, 50)
    tab = visit("rounds/launch/")
    expect(tab.locator("#estimate")).to_contain_text("only 50 solutions left")
    tab.fill("[name=budget]", "7")
    expect(tab.locator("#estimate")).to_contain_text("21 answers")


def test_guidelines_are_previewed_as_typed_and_saved_only_when_asked(project, visit):
    tab = visit("settings/guidelines/")
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("status")).to_contain_text("Version 1")
    tab.fill("[name=guidelines]", "Check **every** $x^2$.")
    expect(tab.locator("#preview .katex")).to_be_visible()
    assert project.guidelines_versions.count() == 1
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("status")).to_contain_text("Version 2")


def test_a_session_that_has_ended_is_said_and_the_sign_in_page_is_not_swapped_in(project, visit):
    add_solutions(project, 50)
    tab = visit("rounds/launch/")
    expect(tab.locator("#estimate")).to_contain_text("150 answers")
    tab.context.clear_cookies()
    tab.fill("[name=budget]", "7")
    expect(tab.get_by_role("alert")).to_contain_text("You are signed out")
    expect(tab.locator("#estimate")).to_contain_text("150 answers")


def test_a_pressed_button_takes_no_second_click_unless_its_question_was_declined(job, visit):
    tab = visit(f"jobs/{job.pk}/")
    # An answer with no content leaves the page as it is while a slow one is awaited.
    tab.route("**/pause/", lambda route: route.fulfill(status=204))
    tab.click("#cancel")
    expect(tab.locator("#cancel")).to_have_css("pointer-events", "auto")
    tab.click("#pause")
    expect(tab.locator("#pause")).to_have_css("pointer-events", "none")


def test_an_admin_s_whole_sidebar_fits_a_laptop_s_screen(project, visit):
    project.name = "Word problems and competition mathematics"
    project.save()
    start_round(project, strategy="calibration")
    tab = visit("")
    tab.set_viewport_size({"width": 1440, "height": 780})
    assert tab.locator(".sidebar").evaluate("bar => bar.scrollHeight - bar.clientHeight") == 0
