import json
from datetime import timedelta

import pytest
from django.utils import timezone

from annotator.domain.corpus.corpus import add_records
from annotator.domain.errors import Conflict
from annotator.domain.jobs import jobs
from annotator.domain.labeling import cases
from annotator.domain.mirror import critique_checks, critiques
from learning.records import Record
from tests.site.scripted_models import scripted_model

API = "/api/v1/projects/algebra/"
CRITIQUES = {
    "5": "Two and three do make five. \\boxed{True}",
    "6": "Two and three make five, not six. \\boxed{False}",
    "7": "The expected answer is five here. \\boxed{False}",
    "8": "All of this looks quite fine. \\boxed{True}",
}


def criticize(prompt, seed):
    return CRITIQUES[prompt.split("I get \\boxed{")[1][0]]


@pytest.fixture
def critic(project):
    with scripted_model(project, criticize, "critic") as server:
        yield server


def add_answers(project, problem, answers, split="train", **fields):
    fields = {"problem": problem, "reference_answer": "5", "reference_solution": "SECRET"} | fields
    steps = [(f"Way {number}.", f"I get \\boxed{{{answer}}}") for number, answer in enumerate(answers)]
    add_records(project, [Record(steps=own, **fields) for own in steps], split=split)


def synthesized(critic, run_jobs, **options):
    found = critiques.start_synthesis(critic.row, **options)
    run_jobs()
    return found


def exported(client, found):
    reply = client.post(f"{API}critique-sets/{found.pk}.jsonl")
    return [json.loads(line) for line in b"".join(reply.streaming_content).splitlines()]


def test_the_funnel_accounts_for_every_training_solution(project, cast, rest, critic, run_jobs):
    add_answers(project, "Add 2 and 3.", ["5", "5.0", "6", "06", "7", "8", "many apples"])
    add_answers(project, "Held out.", ["5", "6"], "validation")
    client = rest(cast.admin)
    assert client.post(f"{API}critique-sets/", {"model": "critic"}, format="json").status_code == 202
    route = f"{API}critique-sets/{run_jobs()[0].result['set']}/"
    funnel = [
        (row["fate"], row["entered"], row["ended"])
        for row in client.get(route).json()["funnel"]
        if row["ended"]
    ]
    assert funnel == [
        ("ungraded", 7, 1),
        ("duplicate", 6, 2),
        ("wrong_verdict", 4, 1),
        ("leak", 3, 1),
        ("kept", 2, 2),
    ]
    assert critic.samples == 6
    assert client.get(f"{route}critiques/?fate=leak").json()["results"][0]["leak"] == "expected answer"
    assert not project.labels.exists()


def test_an_imported_grade_that_contradicts_the_answer_gives_no_label(project, critic, run_jobs):
    add_answers(project, "Add 2 and 3.", ["6"], final_answer_correct=True)
    assert synthesized(critic, run_jobs).critiques.get().fate == "ungraded"


def test_the_export_has_no_reference_and_follows_later_matches(project, cast, rest, critic, run_jobs):
    add_answers(project, "Add 2 and 3.", ["5", "7"])
    add_answers(project, "Add 3 and 2.", ["6"])
    found = synthesized(critic, run_jobs)
    assert len(exported(rest(cast.admin), found)) == 2
    project.problems.filter(statement="Add 3 and 2.").update(contaminated=True)
    [row] = exported(rest(cast.admin), found)
    assert row["completion"] == [{"role": "assistant", "content": CRITIQUES["5"]}]
    assert "Add 2 and 3." in row["prompt"][0]["content"]
    assert "SECRET" not in row["prompt"][0]["content"]
    assert project.problems.get(statement="Add 2 and 3.").trained_on


def test_a_paused_synthesis_resumes_where_it_stopped(project, critic, run_jobs):
    for number in range(4):
        add_answers(project, f"Problem {number}.", ["5", "5", "6"])
    found = synthesized(critic, run_jobs, max_tokens=10, token_cap=30)
    assert 0 < found.critiques.filter(fate="kept").count() < 8
    jobs.resume_job(found.job, token_cap=1000)
    result = run_jobs()[0].result
    assert (result["solutions"], result["kept"], critic.samples) == (12, 8, 8)


def test_experts_check_a_sample_that_is_then_never_queued_for_them(
    project, cast, rest, pages, critic, run_jobs
):
    add_answers(project, "Add 2 and 3.", ["5", "6", "7"])
    add_answers(project, "In a round.", ["5"])
    first = project.rounds.create(number=1, budget=1, strategy="random", state="annotating")
    cases.open_cases(first, [cases.Pick(project.solutions.get(problem__statement="In a round.").pk)])
    found = synthesized(critic, run_jobs)
    assert rest(cast.admin).post(
        f"{API}critique-sets/{found.pk}/sample/", {"count": 9}, format="json"
    ).json() == {"count": 2}
    assert cases.queueable(project.solutions.all()).count() == 1

    ann, bob, page = rest(cast.ann), pages(cast.bob), "/p/algebra/critique-checks/"
    held = ann.post(f"{API}critique-checks/").json()["id"]
    other = bob.get(page).context["critique"].pk
    assert other != held == ann.post(f"{API}critique-checks/").json()["id"]
    assert rest(cast.cy).post(f"{API}critique-checks/").status_code == 204
    assert ann.put(f"{API}critique-checks/{other}/", {"sound": True}, format="json").status_code == 409
    for _ in range(2):
        assert ann.put(f"{API}critique-checks/{held}/", {"sound": True}, format="json").status_code == 204
    assert "No critique is waiting" in bob.post(page, {"critique": other, "sound": "no"}, follow=True).text
    quality = critique_checks.measure_quality(found)
    assert (quality.checked, quality.sound, round(quality.low), round(quality.high)) == (2, 1, 9, 91)
    assert critiques.trainable_critiques(found).count() == 2


def test_a_critique_that_an_expert_left_goes_to_another(project, cast, critic, run_jobs):
    add_answers(project, "Add 2 and 3.", ["5"])
    found = synthesized(critic, run_jobs)
    critique_checks.send_to_experts(found, 1)
    held = critique_checks.claim_critique(project, cast.ann)
    found.critiques.update(held_at=timezone.now() - timedelta(hours=1))
    project.members.filter(user=cast.cy).update(paused=True)
    assert critique_checks.claim_critique(project, cast.cy) is None
    assert critique_checks.claim_critique(project, cast.bob) == held
    with pytest.raises(Conflict, match="Another expert"):
        critique_checks.judge_critique(project, cast.ann, held.pk, sound=True)


def test_a_pool_with_no_references_is_refused(project, cast, pages, critic):
    add_answers(project, "Add 2 and 3.", ["5"], reference_answer="", reference_solution="")
    form = {"model": "critic", "kind": "mirror", "samples": 2, "max_tokens": 99}
    assert "both a reference" in pages(cast.admin).post("/p/algebra/mirror/synthesize/", form).text


def test_a_set_s_page_shows_its_critiques(project, cast, pages, critic, run_jobs):
    add_answers(project, "A.", ["5"])
    found = synthesized(critic, run_jobs)
    assert "do make five" in pages(cast.admin).get(f"/p/algebra/mirror/sets/{found.pk}/").text
