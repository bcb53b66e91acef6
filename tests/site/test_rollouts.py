import pytest

from annotator.domain.corpus import rollouts
from annotator.domain.jobs import jobs
from learning.types import Completion
from tests.factories import add_solutions
from tests.site.scripted_models import scripted_model

API = "/api/v1/projects/algebra/samples/"
PAGE = "/p/algebra/traces/sampling/"
OUTPUTS = [
    "We add.\n\nSo \\boxed{5.0}.",
    "We add.\n\nSo \\boxed{5.0}.",
    "<think>Hmm.</think>\\boxed{6}",
    "I cannot tell.",
    Completion("Maybe \\boxed{5}, or", "truncated", 3),
]


@pytest.fixture
def solver(project):
    with scripted_model(project, lambda prompt, seed: OUTPUTS[seed % 5], "solver") as server:
        yield server


def add_problems(project, n, split="train"):
    add_solutions(project, n, split, steps=(), reference_answer="5")


def test_samples_are_graded_and_each_distinct_one_joins_the_pool(project, cast, rest, solver, run_jobs):
    add_problems(project, 2)
    add_problems(project, 1, "bench")
    body = {"model": "solver", "samples": 5, "split": "train"}
    assert rest(cast.admin).post(API, body, format="json").status_code == 202
    counts = {
        "problems": 2,
        "drawn": 10,
        "distinct": 6,
        "right": 4,
        "wrong": 2,
        "ungraded": 2,
        "unfinished": 2,
    }
    assert run_jobs()[0].result == {"model": "solver", **counts}
    pool = set(project.solutions.values_list("generator", "step_count", "final_answer_correct"))
    assert pool == {("solver", 2, True), ("solver", 0, False), ("solver", 1, None)}


def test_a_second_job_draws_afresh(project, solver, run_jobs):
    solver.script = lambda prompt, seed: f"Draw {seed} gives \\boxed{{5}}."
    add_problems(project, 1)
    for _ in range(2):
        rollouts.start_sampling(solver.row, samples=3)
    run_jobs()
    assert project.solutions.count() == 6


def test_what_was_drawn_before_a_pause_is_kept_and_not_drawn_again(project, solver, run_jobs):
    add_problems(project, 8)
    job = rollouts.start_sampling(solver.row, samples=5, limit=6, max_tokens=4, token_cap=50)
    assert run_jobs()[0].state == "paused"
    assert 0 < rollouts.count_rollouts(job)["problems"] < 6
    jobs.resume_job(job, token_cap=1000)
    assert (run_jobs()[0].result["problems"], solver.samples) == (6, 30)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"samples": 0}, "samples"),
        ({"prompt": "Solve it."}, "prompt"),
        ({"temperature": 0}, "temperature"),
        ({"subset": "geometry"}, "detail"),
    ],
)
def test_a_job_that_could_not_work_is_refused(project, cast, rest, solver, body, field):
    add_problems(project, 1)
    assert list(rest(cast.admin).post(API, {"model": "solver"} | body, format="json").json()) == [field]
    assert not project.jobs.exists()


def test_the_page_starts_a_job_and_lists_it(project, cast, pages, solver, run_jobs):
    add_problems(project, 1)
    client = pages(cast.admin)
    job_page = client.post(PAGE, {"model": "solver", "samples": 5, "temperature": 1, "max_tokens": 9}).url
    run_jobs()
    assert job_page in client.get(PAGE).text
    assert "drew 5 solutions" in client.get(job_page).text
