from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.labeling import seat, vote

AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"


@pytest.mark.django_db(transaction=True)
def test_a_reviewer_settles_a_dispute_on_the_step_itself(live_server, open_tab, project, cast, rest):
    case = vote(project, seat(rest, cast.ann, cast.bob, cast.cy), -1, 0, 2)
    tab = open_tab(f"{live_server.url}/p/algebra/review/", cast.reviewer)
    tab.get_by_role("link", name=case.solution.problem.statement).click()

    step, answer = tab.locator("#step-2").bounding_box(), tab.get_by_text("Because of step 2.").bounding_box()
    assert answer["x"] > step["x"] + step["width"] and step["y"] <= answer["y"] <= step["y"] + step["height"]
    tab.evaluate(AXE.read_text())
    faults = tab.evaluate("axe.run()")["violations"]
    assert [fault["id"] for fault in faults if fault["impact"] in ("serious", "critical")] == []

    tab.locator("#step-2 .prose").click()
    tab.keyboard.type("The sum is off.")
    tab.keyboard.press("Control+Enter")
    expect(tab.get_by_text("Nothing waits for you")).to_be_visible()
    assert list(case.labels.values_list("first_error", "explanation")) == [(2, "The sum is off.")]
