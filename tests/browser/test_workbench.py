from contextlib import contextmanager

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from annotator.domain.people.people import set_guidelines
from annotator.models.labeling import Annotation, Assignment
from tests.browser.axe import serious_violations
from tests.labeling import add_gold, lapse, seat, start_round


@pytest.fixture
def open_desk(live_server, project, cast, open_tab):
    def open_as_ann(**options):
        tab = open_tab(f"{live_server.url}/p/algebra/work/", cast.ann, **options)
        tab.wait_for_selector("#case[data-ready], #empty")
        return tab

    return open_as_ann


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


@contextmanager
def leaving_the_case(tab):
    case = tab.query_selector("#case")
    yield
    tab.wait_for_function("old => !old.isConnected", arg=case)
    tab.wait_for_selector("#case[data-ready], #empty")


def answers():
    current = Annotation.objects.filter(current=True).order_by("assignment")
    return list(current.values_list("first_error", "explanation", "tolerable"))


def expect_draft(tab, step, explanation):
    expect(tab.locator(f"#step-{step}.wrong #explanation")).to_have_value(explanation)


def test_correct_takes_two_keys_and_an_error_three_with_no_page_load(project, open_desk):
    start_round(project, 4, steps=tuple(f"Line {n}." for n in range(14)))
    tab = open_desk()
    tab.evaluate("window.samePage = true")
    for keys in (["c"], ["2", "x", *"2+2"], ["Shift+Digit3", "x", "a"], [*"jjktax", "b", "Shift+Enter", "c"]):
        with leaving_the_case(tab):
            press(tab, *keys, "Enter")
    assert answers() == [(-1, "", []), (2, "2+2", []), (13, "a", []), (13, "b\nc", [1])]
    assert tab.evaluate("window.samePage")
    expect(tab.locator("#empty")).to_have_attribute("data-reason", "waiting_for_others")
    expect(tab.locator("#pace")).to_contain_text("4 today")


def test_an_incomplete_answer_stays_and_the_last_one_can_be_reopened(project, open_desk):
    start_round(project, 2)
    tab = open_desk()
    press(tab, "Enter")
    expect(tab.locator("#trouble")).to_contain_text("Mark the first wrong step")
    press(tab, "1", "x", "Enter")
    expect(tab.locator("#trouble")).to_contain_text("what is wrong with step 1")
    tab.keyboard.type("not $x^2$")
    expect(tab.locator("#preview .katex")).to_be_visible()
    with leaving_the_case(tab):
        press(tab, "Enter")

    press(tab, "u")
    tab.wait_for_selector("#case[data-ready] .step.wrong")
    expect_draft(tab, 1, "not $x^2$")
    press(tab, "3", "x")
    tab.reload()
    expect(tab.locator("#trouble")).to_contain_text("have not submitted")
    with leaving_the_case(tab):
        press(tab, "Enter")
    assert answers() == [(3, "not $x^2$", [])]
    assert Annotation.objects.count() == 2


def test_the_reference_guidelines_original_and_source_are_one_key_away(project, open_desk):
    start_round(project, 2, steps=("$a*b$",), reference_answer="42", response="Wait, $y$.")
    tab = open_desk()
    expect(tab.locator("#reference .prose")).to_have_text("42")
    press(tab, "g")
    expect(tab.locator("#guidelines")).to_be_visible()
    press(tab, "o")
    expect(tab.locator("#trace .katex")).to_be_visible()
    press(tab, "s")
    expect(tab.locator(".step .source")).to_be_visible()
    expect(tab.locator(".step .katex")).to_be_hidden()

    set_guidelines(project, "Be strict.")
    with leaving_the_case(tab):
        press(tab, "c", "Enter")
    expect(tab.locator("#trace .source")).to_have_text("Wait, $y$.")
    expect(tab.get_by_text("changed", exact=True)).to_be_visible()


def test_the_problem_stays_in_view_and_the_cursor_follows_a_scroll(project, open_desk):
    start_round(project, steps=tuple(f"Line {n}." for n in range(60)))
    tab = open_desk()
    expect(tab.locator("#below")).to_contain_text("more steps")
    tab.evaluate("scrollTo(0, 1e6)")
    expect(tab.locator("#below")).to_be_hidden()
    expect(tab.locator(".statement")).to_be_in_viewport()
    expect(tab.locator(".step[aria-current]")).to_be_in_viewport()


def test_a_draft_survives_a_lost_connection_and_a_reload_and_reaches_another_device(project, open_desk):
    start_round(project)
    tab = open_desk()
    tab.route("**/draft/", lambda route: route.abort())
    press(tab, "2", "x", *"kept")
    expect(tab.locator("#trouble")).to_contain_text("cannot be reached")
    tab.reload()
    expect_draft(tab, 2, "kept")
    assert Assignment.objects.get().draft is None

    tab.unroute("**/draft/")
    with tab.expect_response("**/draft/"):
        tab.evaluate("dispatchEvent(new Event('online'))")
    expect_draft(open_desk(), 2, "kept")


def test_an_answer_whose_reply_is_lost_is_sent_again_and_stored_once(project, open_desk):
    start_round(project, 2)
    tab = open_desk()
    tab.route("**/answer/", lambda route: (route.fetch(), route.abort()), times=1)
    with leaving_the_case(tab):
        press(tab, "1", "x", *"once", "Enter")
        expect(tab.locator("#trouble")).to_contain_text("not confirmed")
    assert Annotation.objects.count() == 1
    expect(tab.locator(".step.wrong")).to_have_count(0)


def test_the_step_and_the_reason_are_still_there_after_signing_in_again(project, cast, open_desk):
    cast.ann.set_password("a long phrase")
    cast.ann.save()
    start_round(project, steps=tuple("abcdef"))
    tab = open_desk()
    Session.objects.all().delete()
    press(tab, "4", "x", *"because", "Enter")
    tab.get_by_role("link", name="Sign in again").click()
    tab.fill("[name=username]", "ann")
    tab.fill("[name=password]", "a long phrase")
    press(tab, "Enter")
    expect_draft(tab, 4, "because")
    with leaving_the_case(tab):
        press(tab, "Enter")
    assert answers() == [(4, "because", [])]


def test_an_open_page_keeps_the_hold_and_asks_before_letting_it_lapse(project, open_desk):
    project.hold_minutes = 2
    project.save()
    start_round(project)
    tab = open_desk()
    tab.clock.install()
    tab.reload()
    tab.wait_for_selector("#case[data-ready]")
    first_expiry = Assignment.objects.get().expires_at
    with tab.expect_response("**/draft/"):
        tab.clock.fast_forward(60_000)
    assert Assignment.objects.get().expires_at > first_expiry

    with tab.expect_response("**/draft/"):
        tab.clock.fast_forward(61_000)
    expect(tab.locator("#idle")).to_be_visible()
    seconds = tab.locator("[name=seconds]")
    counted = float(seconds.input_value())
    tab.clock.fast_forward(200_000)
    assert float(seconds.input_value()) == counted >= 120
    with tab.expect_response("**/draft/"):
        tab.get_by_role("button", name="I was away").click()
    assert float(seconds.input_value()) <= counted - 120 + 60


def test_an_expert_whose_seat_was_taken_is_told_why_and_keeps_the_text(project, cast, rest, open_desk):
    start_round(project)
    tab = open_desk()
    lapse(Assignment.objects.get().pk)
    for expert in seat(rest, cast.bob, cast.cy, cast.dee):
        expert.label(-1)
    press(tab, "1", "x", *"mine")
    expect(tab.locator("#trouble")).to_contain_text("no longer held")
    press(tab, "Enter")
    expect(tab.locator("#trouble")).to_contain_text("another expert took the seat")
    tab.reload()
    expect_draft(tab, 1, "mine")
    assert Annotation.objects.counted().count() == 3


def test_the_three_ways_to_pass_are_separate_and_none_is_a_vote(project, open_desk):
    start_round(project, 3)
    tab = open_desk()
    for keys in ([*"1xhm", "Escape", "l"], ["f"], ["b", *"cut off"]):
        with leaving_the_case(tab):
            press(tab, *keys, "Enter")
    expect_draft(tab, 1, "hm")
    states = Assignment.objects.order_by("pk").values_list("state", "note")
    assert list(states) == [("held", ""), ("outside", ""), ("broken", "cut off")]
    assert answers() == []


def test_a_qualification_case_shows_the_accepted_answer_before_the_next(project, open_desk):
    add_gold(project, 2, label=2, qualification_cases=2)
    tab = open_desk()
    with leaving_the_case(tab):
        press(tab, "c", "Enter")
    expect(tab.locator("#feedback")).to_contain_text("Not quite")
    expect(tab.locator("#feedback")).to_contain_text("GOLD-REASON")
    press(tab, "Enter")
    expect(tab.locator("#submit")).to_be_visible()


def test_a_tablet_answers_by_touch_and_axe_finds_nothing_serious(live_server, project, open_desk):
    start_round(
        project, steps=("$a^2$", "- b", "c", "d"), reference_answer="4", problem="[asy] x [/asy] Why?"
    )
    desk = open_desk()
    press(desk, *"1t2x")
    assert serious_violations(desk) == []
    press(desk, "Escape", "?")
    expect(desk.locator("#help")).to_be_visible()
    assert serious_violations(desk) == []
    desk.close()

    tab = open_desk(viewport={"width": 768, "height": 1024}, has_touch=True, is_mobile=True)
    tab.tap('[name=first_error][value="3"]')
    press(tab, "a", "Enter", "b")
    assert serious_violations(tab) == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= 768
    with leaving_the_case(tab):
        tab.tap("#submit")
    assert answers()[0][:2] == (3, "a\nb")
    tab.goto(f"{live_server.url}/p/algebra/history/")
    assert serious_violations(tab) == []
