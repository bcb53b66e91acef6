from collections import Counter

import pytest
from django.core.management import call_command

from annotator.domain.corpus import pool
from annotator.domain.corpus.quotas import draw_solutions, parse_quotas
from annotator.domain.errors import Refused
from tests.factories import add_solutions
from tests.labeling import API, start_round

POOL = "/p/algebra/pool/"


@pytest.fixture
def varied(project):
    add_solutions(project, 1, id="plain", problem="Find 100% of a_b.")
    add_solutions(project, 1, "bench", id="faulty", label=1, subset="gsm8k", final_answer_correct=False)
    add_solutions(
        project, 1, id="sound", label=-1, generator="r1", steps=("By Fermat.",), final_answer_correct=True
    )
    add_solutions(project, 1, id="cut", steps=(), response="<think>Hm")
    add_solutions(project, 1, id="gone")
    project.solutions.filter(external_id="gone").update(retired=True)


def test_the_page_and_rest_filter_the_pool_alike(varied, cast, rest, pages):
    client, browser = rest(cast.admin), pages(cast.admin)
    for query, expected in {
        "": "plain faulty sound cut",
        "q=FERMAT": "sound",
        "q=0%25+of+a_": "plain",
        "q=cut": "cut",
        "q=nowhere": "",
        "split=bench": "faulty",
        "subset=gsm8k": "faulty",
        "generator=r1": "sound",
        "final_answer_correct=false": "faulty",
        "state=unlabelled": "plain",
        "state=correct": "sound",
        "state=faulty&split=train": "",
        "state=unfinished": "cut",
        "state=retired": "gone",
    }.items():
        over_rest = client.get(f"{API}solutions/?{query}").json()["results"]
        on_page = browser.get(f"{POOL}?{query}").context["found"].rows
        assert (
            [row["external_id"] for row in over_rest]
            == [row["external_id"] for row in on_page]
            == expected.split()
        )


def test_a_search_that_runs_out_of_time_goes_on_where_it_stopped(project, monkeypatch):
    for name, value in {"PAGE": 2, "SEARCH_STRETCH": 4, "SEARCH_SECONDS": -1}.items():
        monkeypatch.setattr(pool, name, value)
    wanted = add_solutions(project, 5, steps=("needle",))
    add_solutions(project, 9)
    wanted += add_solutions(project, 1, steps=("needle",))
    found, after = [], 0
    while after is not None:
        rows, after, _ = pool.browse_solutions(project, after, q="needle")
        found.append([row["pk"] for row in rows])
    assert [] in found and [pk for page in found for pk in page] == [solution.pk for solution in wanted]


def test_a_solution_and_its_problem_have_pages_for_admins_alone(project, cast, pages, rest):
    [solution] = start_round(
        project, label=1, explanation="MARK", response="RAW</think>4"
    ).project.solutions.all()
    page = pages(cast.admin).get(f"{POOL}{solution.pk}/").text
    assert all(part in page for part in ("First wrong step", "MARK", "RAW&lt;/think&gt;4", "Round 1"))
    assert solution.external_id in pages(cast.admin).get(f"{POOL}problems/{solution.problem_id}/").text
    assert rest(cast.admin).get(f"{API}solutions/{solution.pk}/").json()["response"] == "RAW</think>4"
    for path in ("", f"{solution.pk}/", "problems/", f"problems/{solution.problem_id}/"):
        assert pages(cast.reviewer).get(POOL + path).status_code == 403


def test_grading_fills_in_only_what_the_file_left_open(project, cast, rest, run_jobs):
    for fields in (
        {"steps": ("So \\boxed{4}.",)},
        {"steps": ("So \\boxed{4}.",), "final_answer": "5"},
        {"steps": ("No idea",)},
        {"steps": ("So \\boxed{4}.",), "final_answer_correct": False},
    ):
        add_solutions(project, 1, reference_answer="4", **fields)
    assert rest(cast.admin).post(f"{API}solutions/grade/").status_code == 202
    assert run_jobs()[0].result == {"right": 1, "wrong": 1, "unknown": 1}
    assert [solution.final_answer_correct for solution in project.solutions.order_by("pk")] == [
        True,
        False,
        None,
        False,
    ]


def test_a_draw_follows_its_seed_and_a_larger_one_holds_a_smaller(project):
    add_solutions(project, 60)
    solutions = project.solutions.all()
    drawn = draw_solutions(solutions, 10, seed=1)
    assert draw_solutions(solutions, 30, seed=1)[:10] == drawn != sorted(drawn)
    assert set(draw_solutions(solutions, 10, seed=2)) != set(drawn)
    assert len(set(draw_solutions(solutions, 99, seed=1))) == 60


def test_a_bench_round_with_quotas_draws_half_wrong_answers_from_a_mostly_sound_pool(
    project, cast, rest, run_jobs
):
    for subset in ("easy", "hard"):
        add_solutions(project, 45, "bench", subset=subset, final_answer_correct=True)
        add_solutions(project, 5, "bench", subset=subset, final_answer_correct=False)
    quotas = {"final_answer_correct": "equal", "subset": {"easy": 1, "hard": 1}}
    body = {"budget": 16, "purpose": "bench", "settings": {"quotas": quotas}}
    assert rest(cast.admin).post(f"{API}rounds/", body).status_code in (201, 202)
    run_jobs()
    cells = Counter(project.cases.values_list("solution__problem__subset", "solution__final_answer_correct"))
    assert list(cells.values()) == [4] * 4


@pytest.mark.parametrize(
    ("quotas", "cause"),
    [
        ({"subset": {"gsm8": 1}}, "has the subset “gsm8”"),
        ({"final_answer_correct": "equal"}, "Grade the final answers"),
        ({"subset": {"gsm8k": 0}}, "> 0"),
        ({"level": "equal"}, "unknown field `level`"),
    ],
)
def test_quotas_that_cannot_be_met_are_refused_at_launch(project, quotas, cause):
    add_solutions(project, 1, subset="gsm8k")
    with pytest.raises(Refused, match=cause):
        parse_quotas(quotas, project)


def test_the_openapi_schema_is_valid_without_a_warning_and_its_viewer_is_served_locally(client, db, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/v1/projects/{slug}/labels.{extension}" in client.get("/api/v1/schema/").json()["paths"]
    viewer = client.get("/api/docs/")
    assert viewer.status_code == 200 and "//" not in viewer.text
