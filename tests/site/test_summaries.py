import json

import pytest

from annotator.domain.corpus import faithfulness, summaries
from annotator.domain.corpus.corpus import add_records
from annotator.domain.errors import Conflict
from annotator.domain.jobs import jobs
from annotator.domain.labeling import assignments, cases
from annotator.models.labeling import Case
from learning.answers import compare_answers
from learning.records import Record, read_records
from tests.factories import add_solutions
from tests.site.scripted_models import scripted_model

API = "/api/v1/projects/algebra/summaries/"
PAGE = "/p/algebra/traces/"
TRACE = "<think>Hmm, 2 and 3 make 5. Wait, yes.</think>CLOSING \\boxed{5}"


def good(prompt, seed):
    return f"Add them, in draw {seed}.\n---\nSo \\boxed{{5}}."


@pytest.fixture
def writer(project):
    with scripted_model(project, good) as server:
        yield server


def add_traces(project, n, response=TRACE):
    return add_solutions(project, n, steps=(), response=response)


def summarized(project, writer, run_jobs, n=1):
    traces = add_traces(project, n)
    summaries.start_summaries(writer.row)
    run_jobs()
    for trace in traces:
        trace.refresh_from_db()
    return traces


def test_traces_become_steps_and_are_kept(project, cast, rest, writer, run_jobs):
    [trace] = add_traces(project, 1)
    add_traces(project, 1, "<think>Hmm, and then")
    add_solutions(project, 1)
    assert rest(cast.admin).post(API, {"model": "writer"}, format="json").status_code == 202
    [job] = run_jobs()
    assert job.result["faults"] == {summaries.FAULTS["unfinished"]: 1}
    assert (job.result["summarized"], writer.samples) == (1, 1)
    assert job.tokens > 0
    assert "CLOSING" not in writer.requests[0]["messages"][0]["content"]
    shown = rest(cast.reviewer).get(f"{API}{trace.pk}/").json()
    assert (shown["steps"][1], shown["trace"]) == ("So \\boxed{5}.", TRACE)
    assert add_records(project, [Record(problem=trace.problem.statement, response=TRACE)]).added == 0


def test_a_changed_answer_is_set_aside_and_can_be_tried_again(project, cast, pages, writer, run_jobs):
    writer.script = lambda prompt, seed: "Add <b>them</b>.\0\n---\n\\boxed{6}"
    [trace] = summarized(project, writer, run_jobs)
    assert (trace.steps, trace.retired, writer.samples) == ([], True, 3)
    assert "Add &lt;b&gt;them" in pages(cast.reviewer).get(f"{PAGE}{trace.pk}/").text

    writer.script = good
    form = {"model": "writer", "attempts": 3, "max_tokens": 100}
    assert "No trace is waiting" in pages(cast.admin).post(PAGE, form).text
    assert pages(cast.admin).post(PAGE, form | {"retry": "on"}).status_code == 302
    run_jobs()
    trace.refresh_from_db()
    assert (trace.step_count, trace.retired) == (2, False)
    assert summaries.count_traces(project) == {"waiting": 0, "summarized": 1, "set_aside": 0}


def test_a_model_that_never_passes_does_not_use_up_the_pool(project, writer, run_jobs):
    writer.script = lambda prompt, seed: "No steps."
    add_traces(project, 40)
    summaries.start_summaries(writer.row, attempts=1)
    [job] = run_jobs()
    assert "None of the first 32 summaries" in job.error
    assert summaries.count_traces(project)["waiting"] == 8


def test_a_job_paused_at_its_cap_resumes_without_paying_twice(project, writer, run_jobs):
    add_traces(project, 9)
    job = summaries.start_summaries(writer.row, limit=6, max_tokens=10, token_cap=30)
    assert run_jobs()[0].state == "paused"
    assert 0 < project.summaries.count() < 6
    jobs.resume_job(job, token_cap=1000)
    assert (run_jobs()[0].result["summarized"], writer.samples) == (6, 6)


def test_a_round_summarizes_only_its_candidates_and_only_once(project, writer, run):
    traces, [short] = add_traces(project, 5), add_solutions(project, 1)
    [unfinished] = add_traces(project, 1, "<think>Hmm")
    candidates = [traces[3].pk, short.pk, unfinished.pk, traces[0].pk]
    for _ in range(2):
        assert summaries.summarize_candidates(run, candidates, writer.row) == [
            traces[3].pk,
            short.pk,
            traces[0].pk,
        ]
    assert writer.samples == 2


def test_a_summary_that_experts_flag_is_redone_and_takes_its_case_s_place(project, cast, writer, run_jobs):
    [old], [other] = summarized(project, writer, run_jobs), add_solutions(project, 1)
    round = project.rounds.create(number=1, budget=2, strategy="random", state="annotating")
    cases.open_cases(round, [cases.Pick(old.pk)])
    cases.open_cases(round, [cases.Pick(other.pk)])
    for user in (cast.ann, cast.bob):
        member = project.members.get(user=user)
        assignments.decline(member, assignments.claim(member).id, "broken", "A case is missing.")
    run_jobs()

    new = project.solutions.get(replaces=old)
    steps = old.steps
    old.refresh_from_db()
    assert (old.steps, old.retired, new.retired, new.trace) == (steps, True, False, TRACE)
    assert new.steps != steps
    assert "A case is missing." in writer.requests[-1]["messages"][0]["content"]
    assert summaries.find_summary(project, new.pk).version == 2
    assert old.cases.get().state == Case.State.EXCLUDED
    assert summaries.redo_flagged_summary(new.cases.get(round=round)) is None


def test_a_redo_that_gives_the_same_steps_leaves_the_trace_set_aside(project, cast, rest, writer, run_jobs):
    writer.script = lambda prompt, seed: "Add.\n---\n\\boxed{5}"
    [old] = summarized(project, writer, run_jobs)
    assert (
        rest(cast.reviewer).post(f"{API}{old.pk}/redo/", {"reason": "Thin."}, format="json").status_code
        == 202
    )
    with pytest.raises(Conflict, match="already been withdrawn"):
        summaries.redo_summary(old, "Thin.")
    assert "the same as an earlier one" in run_jobs()[0].error

    writer.script = good
    summaries.start_summaries(writer.row, retry=True)
    assert run_jobs()[0].result["summarized"] == 1
    assert project.solutions.get(retired=False).replaces == old


def test_reviewers_judge_a_random_sample_and_cannot_pick_it(project, cast, rest, writer, run_jobs):
    traces = summarized(project, writer, run_jobs, 3)
    client = rest(cast.reviewer)

    def judge(solution, **body):
        return client.put(f"{API}{solution}/faithfulness/", body, format="json")

    assert judge(traces[0].pk, faithful=True).status_code == 403
    first = client.post(f"{API}draw/").json()["solution"]
    assert client.post(f"{API}draw/").json()["solution"] == first
    assert faithfulness.draw_summary(project, cast.admin).solution_id != first
    assert [judge(first, faithful=answer).status_code for answer in (True, True, False)] == [204, 204, 409]

    second = client.post(f"{API}draw/").json()["solution"]
    assert "note" in judge(second, faithful=False).json()
    judge(second, faithful=False, note="It mends a slip.")
    assert client.post(f"{API}draw/").status_code == 204
    run_jobs()
    [model] = faithfulness.describe_summarizers(project.solutions.filter(retired=False))
    assert (model.summaries, model.faithful, model.reviewed, round(model.low), round(model.high)) == (
        3,
        1,
        2,
        9,
        91,
    )
    assert client.get(f"{API}counts/").json()["summarizers"][0]["reviewed"] == 2


def test_the_page_leads_a_reviewer_from_one_drawn_summary_to_the_next(project, cast, pages, writer, run_jobs):
    summarized(project, writer, run_jobs, 2)
    client = pages(cast.reviewer)
    first = client.post(f"{PAGE}draw/").url
    assert "Is the summary faithful?" in client.get(first).text
    assert "Say what the summary added" in client.post(first, {"faithful": "no"}).text
    second = client.post(first, {"faithful": "yes"}).url
    assert second != first
    assert "No summary is left" in client.post(second, {"faithful": "yes"}, follow=True).text
    assert "is being written" in client.post(first, {"reason": "On second thought."}, follow=True).text


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"model": "nobody"}, "model"),
        ({"attempts": 0}, "attempts"),
        ({"limit": -1}, "limit"),
        ({"split": "x"}, "split"),
    ],
)
def test_a_bad_option_is_refused_by_name(cast, rest, writer, body, field):
    reply = rest(cast.admin).post(API, {"model": "writer"} | body, format="json")
    assert (reply.status_code, list(reply.json())) == (400, [field])


def test_only_admins_spend_tokens_and_experts_see_nothing(project, cast, rest, pages, writer):
    add_traces(project, 1)
    form = {"model": "writer", "attempts": 3, "max_tokens": 100}
    assert rest(cast.reviewer).post(API, form, format="json").status_code == 403
    assert pages(cast.reviewer).post(PAGE, form).status_code == 403
    assert pages(cast.ann).get(PAGE).status_code == 403
    assert pages(cast.admin).post(PAGE, form).status_code == 302


def test_the_final_answer_of_each_real_trace_is_read_and_graded_as_recorded(project, shared_data):
    path = shared_data / "long_cot/r1_distill_traces.jsonl"
    add_records(project, read_records(path))
    traces = summaries.raw_traces(project.solutions.order_by("pk"))
    matches = [
        compare_answers(summaries.read_trace(one).answer, one.problem.reference_answer) for one in traces
    ]
    recorded = [json.loads(line)["final_answer_correct"] for line in path.read_text().splitlines()]
    assert matches == ["equal" if right else "different" for right in recorded]
