"""F1 against labels, training curves, error positions, and two verifiers side by side."""

import pytest

from annotator.domain.labeling import labels
from annotator.domain.verifiers import evaluations
from annotator.models.labeling import Label
from tests.factories import add_solutions, number_of
from tests.labeling import API
from tests.scripted import boxed, mock_server
from tests.site.console import PAGES, charts_on, register


@pytest.fixture
def pair(project, run_jobs):
    """Ten correct and ten faulty solutions. `old` finds two of the errors; `new` finds eight, and imagines one."""
    correct, faulty = (
        [number_of(own.problem.statement) for own in add_solutions(project, 10, "validation", label=label)]
        for label in (-1, 2)
    )
    said = {
        "old": dict.fromkeys(faulty[:2], 2),
        "new": dict.fromkeys(faulty[:8], 2) | {correct[0]: 3, faulty[8]: 0},
    }
    found = {}
    for name, verdicts in said.items():

        def script(prompt, seed, name=name, verdicts=verdicts):
            return f"So says <b>{name}</b>. " + boxed(verdicts.get(number_of(prompt), -1))

        with mock_server(script) as server:
            found[name] = register(
                project, server.url, name, provenance={"labels": 50} if name == "new" else {}
            )
            evaluations.start_evaluation(found[name], None, split="validation")
            run_jobs()
    return found


def test_f1_is_drawn_against_labels_with_its_interval_and_listed_as_a_table(cast, pages, rest, pair):
    page = pages(cast.admin).get(PAGES + "learning/")
    (series,) = charts_on(page)["F1 against labels"]["series"]
    assert [(own["note"], own["x"], round(own["y"], 1)) for own in series["points"]] == [
        ("old", 0, 33.3),
        ("new", 50, 84.7),
    ]
    assert all(own["low"] < own["y"] < own["high"] for own in series["points"])
    assert '<td class="num">84.71</td>' in page.text
    measured = rest(cast.admin).get(API + "learning/").json()["measured"]
    assert [own["f1"] for own in measured] == [own["y"] for own in series["points"]]


def test_only_a_verifier_s_latest_measurement_is_drawn(project, cast, rest, pair, run_jobs):
    project.labels.filter(pk=project.labels.earliest("pk").pk).update(current=False)
    evaluations.start_evaluation(pair["new"], None, split="validation")
    run_jobs()
    measured = rest(cast.admin).get(API + "learning/").json()["measured"]
    assert [(own["verifier"], own["solutions"]) for own in measured] == [("old", 20), ("new", 19)]


def test_error_positions_set_the_labels_beside_the_predictions(cast, rest, pair):
    positions = rest(cast.admin).get(API + "learning/?verifier=new").json()["positions"]
    assert positions == {"labels": [0, 0, 10, 0], "predictions": [1, 0, 8, 1]}


def test_a_comparison_goes_down_to_the_reasoning_where_the_two_differ(cast, rest, pages, pair):
    found = rest(cast.admin).get(API + "learning/compare/?new=new&old=old").json()
    assert found["comparison"]["right"] == {"new": 6, "old": 1, "neither": 1}
    assert found["comparison"]["difference"]["value"] == pytest.approx(84.706 - 33.333, abs=0.01)
    (lost,) = (
        rest(cast.admin).get(API + "learning/compare/?new=new&old=old&right=old").json()["disagreements"]
    )
    assert (lost["label"], lost["new"], lost["old"]) == (-1, 3, -1)

    browser, address = pages(cast.admin), f"{PAGES}learning/compare/{lost['solution']}/"
    assert address in browser.get(PAGES + "learning/compare/").text
    page = browser.get(address + "?new=new&old=old").text
    assert "&lt;b&gt;new" in page
    assert "&lt;b&gt;old" in page
    assert page.count("agrees with the label") == 1


def test_a_comparison_uses_today_s_labels(project, cast, rest, pair):
    solution = project.labels.earliest("pk").solution
    labels.add_label(Label(project=project, solution=solution, first_error=3, source="adjudicated"))
    found = rest(cast.admin).get(API + "learning/compare/?new=new&old=old").json()
    assert found["comparison"]["right"] == {"new": 7, "old": 0, "neither": 1}


def test_a_comparison_names_the_verifiers_that_were_never_measured(cast, rest, pages, pair):
    reply = rest(cast.admin).get(API + "learning/compare/?new=new&old=old&split=bench")
    assert (reply.status_code, reply.json()["detail"]) == (
        409,
        "Evaluate new and old on the bench split first.",
    )
    assert reply.json()["detail"] in pages(cast.admin).get(PAGES + "learning/compare/?split=bench").text


def test_a_curve_keeps_the_later_of_a_repeated_step_and_is_averaged_when_long(cast, rest, run):
    for step, loss in [(1, 9), (2, 8), (2, 5)]:
        run.measure(phase="rft", step=step, loss=loss)
    for step in range(400):
        run.measure(phase="dapo", step=step, reward=step)
    loss, reward = rest(cast.admin).get(f"/api/v1/jobs/{run.job.pk}/curves/").json()["results"]
    assert loss["points"] == [[1, 9], [2, 5]]
    assert (reward["smoothing"], len(reward["points"]), reward["points"][0]) == (2, 200, [1, 0.5])


@pytest.mark.parametrize("address", ["learning/", "learning/compare/", "learning/?verifier=gone&split=x"])
def test_an_empty_project_has_nothing_to_draw_and_says_so(cast, pages, address):
    page = pages(cast.admin).get(PAGES + address)
    assert (charts_on(page), 'class="empty"' in page.text) == ({}, True)
