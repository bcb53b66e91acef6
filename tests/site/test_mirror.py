import pytest

from annotator.domain.corpus.corpus import add_records
from annotator.domain.errors import Conflict
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Paused
from annotator.domain.mirror import assessments, critiques, mirror_training
from annotator.domain.training import training_runs
from annotator.domain.verifiers.verifiers import promote_verifier, register_model, register_verifier
from learning.practice.task import DIGITS, generate
from learning.records import Record
from learning.training.runs import ReinforcedRun, Trained
from tests.site.scripted_models import scripted_model
from tests.site.test_critiques import add_answers, criticize

API = "/api/v1/projects/algebra/"


@pytest.fixture
def judge(project):
    """It passes the answer 5 and fails the others."""
    with scripted_model(
        project, lambda prompt, seed: f"\\boxed{{{'boxed{5}' in prompt}}}", "judge"
    ) as server:
        yield server


def add_held_out(project):
    add_answers(project, "Easy.", ["5", "5", "6"], "validation")
    add_answers(project, "Hopeless.", ["6", "6"], "validation")
    add_answers(project, "Outvoted.", ["6", "6", "5"], "bench")
    add_answers(project, "Hopeless too.", ["7", "8"], "bench")


def assessed(model, run_jobs, name, kind="mirror"):
    verifier = register_verifier(model, name, kind=kind, promote=False)
    assessments.start_assessment(verifier, checks=2)
    assert run_jobs()[0].state == "succeeded"
    return verifier.assessments.get()


def test_an_assessment_chooses_tau_and_compares_the_votings(project, cast, rest, pages, judge, run_jobs):
    add_held_out(project)
    register_verifier(judge.row, "first", kind="mirror")
    assert (
        rest(cast.admin).post(f"{API}assessments/", {"verifier": "first"}, format="json").status_code == 202
    )
    run_jobs()
    [row] = rest(cast.admin).get(f"{API}assessments/").json()["results"]
    assert (row["on_right"], row["on_wrong"], row["beta"], row["tau"]) == (1, 1, 0.15, 0.05)
    weighted, majority = row["comparison"]["weighted"], row["comparison"]["majority"]
    assert (
        weighted["chosen"]["honesty"],
        weighted["points"][0]["honesty"],
        majority["chosen"]["honesty"],
    ) == (0.5, 0, -1)
    assert assessments.promoted(project).verifier.name == "first"
    assert (
        "Accuracy against coverage"
        in pages(cast.admin).get(f"/p/algebra/mirror/assessments/{row['id']}/").text
    )


def test_a_later_verifier_waits_for_an_admin_to_promote_it(project, cast, pages, judge, run_jobs):
    add_held_out(project)
    *_, last = (assessed(judge.row, run_jobs, name) for name in ("first", "second", "third"))
    assert assessments.promoted(project).verifier.name == "first"
    pages(cast.admin).post(f"/p/algebra/mirror/assessments/{last.pk}/")
    assert assessments.promoted(project) == last


@pytest.mark.parametrize(("kind", "verdict"), [("mirror", "False"), ("opv", "-1")])
def test_a_verifier_with_one_verdict_is_never_promoted(project, cast, rest, judge, run_jobs, kind, verdict):
    add_held_out(project)
    judge.script = lambda prompt, seed: f"\\boxed{{{verdict}}}"
    assessment = assessed(judge.row, run_jobs, "stubborn", kind)
    reply = rest(cast.admin).post(f"{API}assessments/{assessment.pk}/promote/")
    assert (reply.status_code, "one verdict" in reply.json()["detail"]) == (409, True)
    project.refresh_from_db()
    assert assessments.promoted(project) is project.current_verifier is None
    if kind == "opv":
        with pytest.raises(Conflict, match="one verdict"):
            promote_verifier(assessment.verifier)


def test_rl_gets_one_right_and_one_wrong_solution_of_each_hard_training_problem(project, run):
    add_answers(project, "Hard.", ["5", "6", "7", "8"])
    add_answers(project, "Easy.", ["5", "5", "6"])
    add_answers(project, "Impossible.", ["6", "7"])
    add_answers(project, "Held out.", ["5", "6", "7"], "validation")
    add_answers(project, "Drawn often.", ["5", "6", "7"])
    often = project.solutions.filter(problem__statement="Drawn often.").first()
    run.job.rollouts.create(problem=often.problem, solution=often, copies=6)
    [pair] = mirror_training.pick_hard_pairs(project)
    right, wrong = (project.solutions.get(pk=pk, problem__statement="Hard.") for pk in pair)
    assert [right.steps[1] == "I get \\boxed{5}", wrong.steps[1] == "I get \\boxed{5}"] == [True, False]


def test_a_resumed_training_keeps_its_rows_while_the_pool_grows(project, run_jobs, monkeypatch):
    plans = []

    def pause_in_rl(run, plan, *names):
        if isinstance(plan, ReinforcedRun):
            plans.append(plan)
            raise Paused("Paused.")
        return Trained(plan.model, 2, 0, 1, {})

    monkeypatch.setattr(mirror_training, "train_in_job", pause_in_rl)
    monkeypatch.setattr(
        mirror_training, "check_model", lambda *_: {"preset": "practice", "serving": "", "notes": []}
    )
    add_answers(project, "Hard.", ["5", "6", "6"])
    with scripted_model(project, criticize) as critic:
        found = critiques.start_synthesis(critic.row)
        run_jobs()
    found.job.refresh_from_db()
    started = [
        mirror_training.start_solver_training(critic.row, name="solver"),
        mirror_training.start_verifier_training(critic.row, critiques=found, name="mirror"),
    ]
    run_jobs()
    add_answers(project, "New.", ["5", "6", "7"])
    add_answers(project, "Hard.", ["5"] * 9)
    for job in started:
        jobs.resume_job(job)
    run_jobs()
    assert [len(plan.questions) for plan in plans] == [1, 2, 1, 2]
    assert plans[:2] == plans[2:]
    assert [question.target["correct"] for question in plans[1].questions] == [True, False]
    assert "SECRET" not in str(plans[1])


def test_a_set_with_one_kind_of_verdict_trains_nothing(project, cast, pages, run_jobs):
    add_answers(project, "Add 2 and 3.", ["6"])
    with scripted_model(project, criticize) as critic:
        found = critiques.start_synthesis(critic.row)
        run_jobs()
    form = {"model": "writer", "name": "mirror", "max_tokens": 9}
    assert (
        "teaches one verdict"
        in pages(cast.admin).post(f"/p/algebra/mirror/sets/{found.pk}/train/", form).text
    )


def test_the_chain_trains_a_real_solver_and_real_verifiers(
    project, cast, rest, pages, run_jobs, tmp_path, monkeypatch
):
    from learning.training.trainers import train, weights_differ
    from tests import tiny_mirror as mirror

    # In this process, which saves importing torch four times. Training's own tests cover the child program.
    plans = []
    monkeypatch.setattr(
        training_runs, "run_program", lambda plan, report: plans.append(plan) or train(plan, report)
    )
    monkeypatch.setattr(mirror_training, "ROLLOUT_BYTES_A_WRITE", 3000)
    client, settings = (
        rest(cast.admin),
        {"preset": "practice", "supervised": {"steps": 80, "learning_rate": 5e-3}},
    )
    asking = {"max_tokens": mirror.MAX_TOKENS, "settings": settings | {"dapo": {"steps": 4}}}

    def perform(route, **body):
        reply = client.post(f"{API}{route}/", body, format="json")
        assert reply.status_code == 202, reply.json()
        done = run_jobs()
        assert [job.error for job in done] == [""] * len(done)
        assert pages(cast.admin).get(done[0].get_absolute_url()).status_code == 200
        return done[0].result

    for split, worked in [("train", generate(DIGITS, 80, 1)), ("validation", generate(DIGITS, 8, 2))]:
        own = [one.solution for one in worked]
        add_records(
            project,
            [Record(problem=one.problem, reference_answer=one.reference_answer) for one in own],
            split=split,
        )
    base = register_model(
        project,
        "base",
        mirror.train_solver(tmp_path / "base", steps=80, words=("\\boxed{-1}", "\\boxed{0}")).name,
    )

    rollouts = perform("solvers", model="base", name="solver", prompt="{{problem}}", **asking)
    solver = project.language_models.get(name="solver")
    assert weights_differ(base.spec(), solver.spec())
    assert rollouts["drawn"] % 64 == 0, "each generation draws 8 prompts 8 times"
    assert (
        project.solutions.filter(generator="solver", problem__split="train").count()
        == rollouts["distinct"]
        > 0
    )
    perform("samples", model="solver", prompt="{{problem}}", split="validation", max_tokens=mirror.MAX_TOKENS)

    with scripted_model(project, mirror.write_critique, "critic"):
        found = perform("critique-sets", model="critic", prompt="{{solution}}")
    trained = perform(
        f"critique-sets/{found['set']}/train", model="solver", name="mirror", prompt="{{solution}}", **asking
    )
    verifier = project.verifiers.get(name="mirror")
    assert (trained["critiques"], trained["rl_steps"], verifier.kind) == (found["kept"], 4, "mirror")
    assert weights_differ(solver.spec(), verifier.model.spec())
    assert verifier.assessments.get().accuracy.right > 0

    def name_a_step(prompt, seed):
        return mirror.write_critique(prompt).replace("True", "-1").replace("False", "0")

    with scripted_model(project, name_a_step, "stepper"):
        found = perform("critique-sets", model="stepper", prompt="{{solution}}", kind="opv")
    trained = perform(
        f"critique-sets/{found['set']}/train", model="solver", name="opv", prompt="{{solution}}", **asking
    )
    assert (trained["rl_steps"], project.verifiers.get(name="opv").kind) == (0, "opv")
    assert not project.labels.exists()
    solving, *verifying = (
        {row.messages[0]["content"] for row in getattr(plan, "questions", None) or plan.examples}
        for plan in plans
    )
    assert solving == set(project.problems.filter(split="train").values_list("statement", flat=True))
    allowed = {"\n\n".join(one.steps) for one in project.solutions.filter(problem__split="train")}
    assert [prompts <= allowed for prompts in verifying] == [True] * 3
