import json

import pytest

from annotator.domain.corpus.corpus import add_records
from annotator.domain.jobs import jobs
from annotator.domain.verifiers import audits, evaluations, verifiers, votings
from annotator.models.labeling import Label
from learning.records import Record
from tests.factories import add_solutions
from tests.scripted import boxed, mock_server

API, PAGES = "/api/v1/projects/algebra/", "/p/algebra/verifying/"
FAULTY = ("fine", "SLIP <script>", "fine")


def finds_the_slip(prompt, seed):
    return (
        "The second step miscalculates the sum, so it is wrong. " + boxed(1)
        if "SLIP" in prompt
        else boxed(-1)
    )


@pytest.fixture
def server():
    with mock_server(finds_the_slip, key="sk-SECRET") as running:
        yield running


@pytest.fixture
def verifier(project, server):
    model = verifiers.register_model(project, "served", server.name, [server.url], server.key)
    return verifiers.register_verifier(model, "v1")


def lines(response):
    return [json.loads(line) for line in b"".join(response.streaming_content).splitlines()]


def add_bench(project):
    add_solutions(project, 3, "bench", label=-1, subset="easy", reference_answer="5")
    add_solutions(project, 1, "bench", label=1, steps=FAULTY, subset="easy")
    add_solutions(project, 1, "bench", label=2, steps=FAULTY, subset="hard")


def add_candidates(project):
    texts = ["SLIP one.\n\nSo \\boxed{4}", "SLIP two.\n\nSo \\boxed{4.0}", "Fine.\n\nSo \\boxed{5}"]
    records = [
        Record(problem="2 + 3?", steps=tuple(text.split("\n\n")), reference_answer="5") for text in texts
    ]
    add_records(project, records, split="bench")


def test_an_evaluation_reports_with_and_without_references(cast, rest, pages, verifier, server, run_jobs):
    add_bench(verifier.project)
    assert rest(cast.admin).post(f"{API}evaluations/", {"reference": "both"}, "json").status_code == 202
    (job,) = run_jobs()
    assert (job.result["precise"]["accuracy"], job.result["with_reference"]["rough"]["accuracy"]) == (80, 100)
    assert job.result["subsets"]["hard"]["approximate"]["accuracy"] == 100
    # Two solutions have no reference, so their prompts are the same both ways.
    assert server.samples == 4 * (5 + 3)
    first, _ = rest(cast.admin).get(f"{API}evaluations/").json()["results"]
    for url in (job.get_absolute_url(), PAGES, f"{PAGES}evaluations/{first['id']}/"):
        assert "66.7" in pages(cast.admin).get(url).text


def test_an_edited_prompt_reuses_nothing(run, verifier, server):
    add_bench(run.project)
    edited = verifiers.register_verifier(verifier.model, "v2", prompt="{{problem}} {{steps}}")
    rows = [evaluations.evaluate_verifier(run, one, "bench") for one in (verifier, verifier, edited)]
    assert rows[0] == rows[1] == rows[2]
    assert server.samples == 2 * 4 * 5
    assert evaluations.evaluate_verifier(run, verifier, "validation") == []


@pytest.mark.parametrize(
    ("route", "body", "field"),
    [
        ("evaluations/", {}, "split"),
        ("evaluations/", {"samples": 0}, "samples"),
        ("votes/", {}, "split"),
        ("votes/", {"abstain_below": 2}, "abstain_below"),
        ("audits/", {"subset": "none"}, "detail"),
        ("verify/", {"problem": "?"}, "steps"),
        ("verify/", {"problem": "?", "response": "<think>Hm"}, "response"),
    ],
)
def test_work_that_cannot_be_done_is_refused_at_once(cast, rest, verifier, route, body, field):
    response = rest(cast.admin).post(API + route, body, "json")
    assert (response.status_code, list(response.json())) == (400, [field])


def test_an_audit_sends_a_sample_to_experts_and_estimates_the_error_rate(
    cast, rest, pages, verifier, run_jobs
):
    project, admin = verifier.project, rest(cast.admin)
    sound, faulty = add_solutions(project, 30), add_solutions(project, 10, steps=FAULTY)
    add_solutions(project, 2, "bench", steps=FAULTY)
    url = f"{API}audits/{admin.post(f'{API}audits/', {'expert_sample': 4}, 'json').json()['id']}/"
    assert admin.get(url).status_code == 409
    (job,) = run_jobs()
    assert admin.get(url).json()["error_rate"] is None
    cases = list(project.rounds.get().cases.all())
    assert len(cases) == 4
    for case, first_error in zip(cases, [1, 1, 0, -1], strict=True):
        Label.objects.create(
            project=project, solution=case.solution, first_error=first_error, source="agreed"
        )

    rate = admin.get(url).json()["error_rate"]
    assert 7.5 <= rate["interval"][0] < rate["value"] == 25 * 3 / 4 < rate["interval"][1] <= 22.5
    findings = lines(admin.get(url + "findings.jsonl"))
    assert [(row["id"], row["step"]) for row in findings] == [(one.external_id, 1) for one in faulty]
    cleaned = lines(pages(cast.admin).get(f"{PAGES}audits/{job.pk}/cleaned.jsonl"))
    assert [row["id"] for row in cleaned] == [one.external_id for one in sound]
    assert "miscalculates the sum" in pages(cast.admin).get(f"{PAGES}audits/{job.pk}/").text


def test_an_audit_goes_on_from_its_cap(project, verifier, server, run_jobs, monkeypatch):
    monkeypatch.setattr(audits, "BATCH", 4)
    terse = verifiers.register_verifier(verifier.model, "terse", sampling={"max_tokens": 14})
    add_solutions(project, 15)
    add_solutions(project, 15, steps=FAULTY)
    audits.start_audit(terse, None, expert_sample=0, token_cap=700)
    (job,) = run_jobs()
    assert (job.state, job.checkpoint["done"] > 0) == ("paused", True)
    jobs.resume_job(job, 10**6)
    (job,) = run_jobs()
    assert (job.result["solutions"], job.result["flagged"], server.samples) == (30, 15, 15 * 3 + 15 * 6)


def test_a_vote_from_the_page_overrules_a_wrong_majority(cast, rest, pages, verifier, run_jobs):
    add_candidates(verifier.project)
    form = {"verifier": "v1", "split": "bench", "method": "verifier", "abstain_below": 0, "samples": 4}
    assert pages(cast.admin).post(f"{PAGES}votes/", form | {"exhaustive": "on"}).status_code == 302
    (job,) = run_jobs()
    assert job.result["methods"] == {"verifier": 100, "best_of_n": 100, "majority": 0}
    assert [row["answer"] for row in lines(rest(cast.admin).get(f"{API}votes/{job.pk}/answers.jsonl"))] == [
        "5"
    ]
    assert "Accuracy against checks" in pages(cast.admin).get(f"{PAGES}votes/{job.pk}/").text


def test_a_solution_has_a_vote_for_each_time_that_it_was_drawn(run):
    add_candidates(run.project)
    right = run.project.solutions.latest("pk")
    right.rollouts.create(job=run.job, problem=right.problem, copies=3)
    problems, solutions, (candidates,) = votings.read_problems(run.project, "bench")
    assert (problems, solutions) == (1, 5)
    assert [one.steps[0] for one in candidates].count("Fine.") == 3


def test_the_verify_route_answers_at_once_and_only_to_admins(cast, rest, verifier, server):
    body = {"problem": "2 + 3?", "response": "<think>Hm.</think>Fine.\n\nSLIP\n\nSo 6."}
    answer = rest(cast.admin).post(f"{API}verify/", body, "json").json()
    assert (answer["correct"], answer["first_error"], answer["pass_share"]) == (False, 1, 0)
    assert [step["votes"] for step in answer["steps"]] == [0, 4, 0]
    assert rest(cast.reviewer).post(f"{API}verify/", body, "json").status_code == 403

    server.intercept = lambda path, body: (400, "no good: sk-SECRET")
    failure = rest(cast.admin).post(f"{API}verify/", body, "json")
    assert (failure.status_code, "SECRET" in failure.text) == (502, False)


def test_the_verify_route_leaves_local_weights_to_a_worker(cast, rest, project):
    verifiers.register_verifier(verifiers.register_model(project, "local", "owner/name"), "v1")
    response = rest(cast.admin).post(f"{API}verify/", {"problem": "?", "steps": ["a"]}, "json")
    assert (response.status_code, project.jobs.get().queue) == (202, "models")


def test_the_playground_shows_votes_on_steps_as_text(cast, pages, verifier, run_jobs):
    form = {"verifier": "v1", "samples": 8, "problem": "2 + 3?", "response": "\r\n\r\n".join(FAULTY)}
    url = pages(cast.admin).post(f"{PAGES}playground/", form).url
    run_jobs()
    page = pages(cast.admin).get(url).text
    assert "8 votes" in page
    assert "SLIP &lt;script&gt;" in page
