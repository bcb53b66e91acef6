import json
import tarfile
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from django.core.management import CommandError
from django.utils import timezone

from annotator.domain.errors import Refused
from annotator.domain.jobs import jobs
from annotator.domain.training import training, training_runs
from annotator.domain.training.training_plans import check_training
from annotator.domain.verifiers import verifiers
from annotator.models.jobs import Queue, Worker
from annotator.models.verifiers import KeptSample
from learning.evaluation import evaluate
from learning.practice.task import DIGITS, critique
from learning.prompts import render_prompt
from learning.training import rewards
from learning.training.machine import Gpu, Machine
from learning.training.runs import ReinforcedRun, SupervisedRun
from learning.training.settings import merge_changes
from learning.types import MisstepError
from tests.factories import add_solutions
from tests.scripted import mock_server
from tests.tiny import BRIEF, add_practice, register_tiny, tiny_verifier

API = "/api/v1/projects/algebra"
SETTINGS = {"preset": "practice"} | BRIEF
RFT_ALONE = merge_changes(SETTINGS, {"dapo": {"steps": 0}})
GIB = 2**30


@pytest.fixture
def plans(monkeypatch):
    """Every training run, as it is asked for. It trains here, which saves loading torch again."""
    from learning.training.trainers import train

    asked = []
    monkeypatch.setattr(
        training_runs, "run_program", lambda plan, tell: asked.append(plan) or train(plan, tell)
    )
    return asked


@pytest.fixture
def practice(project, plans):
    added = add_practice(project, train=24, validation=10, bench=10)
    verifier = register_tiny(project)
    project.refresh_from_db()
    return SimpleNamespace(verifier=verifier, **added)


@pytest.fixture
def train(project, run_jobs):
    def train(settings=RFT_ALONE, **options):
        training.start_training(project, settings=settings, **options)
        return run_jobs()[0]

    return train


def prompt_of(worked):
    return render_prompt(tiny_verifier(), worked.solution)[0]["content"]


def prompts_in(plan):
    rows = plan.examples if isinstance(plan, SupervisedRun) else plan.questions
    return {row.messages[0]["content"] for row in rows}


def test_training_registers_one_verifier_with_its_history_and_streams_its_curves(
    project, cast, practice, plans, rest, pages, run_jobs
):
    started = rest(cast.admin).post(f"{API}/trainings/", {"name": "v2", "settings": SETTINGS}, format="json")
    job, _ = run_jobs()

    assert (started.status_code, job.queue, job.state) == (202, "training", "succeeded"), job.error
    shown = rest(cast.admin).get(f"{API}/verifiers/v2/").json()
    facts = shown["provenance"]
    assert (shown["parent"], shown["current"], facts["labels"]) == ("start", False, 24)
    assert facts["settings"]["dapo"]["clip_high"] == 0.28 and facts["libraries"]["trl"]
    assert facts["rft"]["rows"] + facts["rft"]["no_sample"] == 24
    assert facts["rft"]["validation_f1"] is not None and shown["trained_f1"] is not None
    assert plans[1].model.name == f"{plans[0].folder}/model" and facts["dapo"]["steps"] == 2
    points = job.lines.filter(data__phase="dapo").order_by("pk").values_list("data", flat=True)
    assert {"loss", "reward", "length", "kept_share"} <= points[0].keys()
    assert "Validation F1 after it" in pages(cast.admin).get(job.verifier.get_absolute_url()).text
    assert "Samples drawn for RFT" in pages(cast.admin).get(job.get_absolute_url()).text
    assert not Path(plans[0].folder).exists()

    assert (
        training.train_verifier(SimpleNamespace(job=job), practice.verifier, SETTINGS, "v2") == job.verifier
    )
    assert project.verifiers.count() == 2 and len(plans) == 2


def test_no_validation_or_bench_problem_reaches_any_training_set(project, practice, plans, train):
    held_out = project.solutions.exclude(problem__split="train")
    for label in project.labels.filter(solution__in=held_out):
        KeptSample.objects.create(
            solution=label.solution,
            verdict=label.first_error,
            text="LEAK",
            asking=practice.verifier.asking_key,
            hinted=False,
        )
    project.problems.filter(statement=practice.train[0].solution.problem).update(contaminated=True)

    assert train(SETTINGS).state == "succeeded"

    assert [type(plan) for plan in plans] == [SupervisedRun, ReinforcedRun]
    for plan in plans:
        assert prompts_in(plan) <= set(map(prompt_of, practice.train[1:]))
    assert "LEAK" not in {example.completion for example in plans[0].examples}
    assert project.problems.filter(trained_on=True).count() == 23


def test_a_contaminated_validation_problem_has_no_part_in_the_f1_after_rft(
    project, practice, train, monkeypatch
):
    twin, *clean = (worked.solution.problem for worked in practice.validation)
    project.problems.filter(statement=twin).update(contaminated=True)
    project.labels.update(ambiguous=True)  # DAPO then has nothing to take time over.
    measured = []

    def spy(engine, verifier, records, **options):
        measured.extend(record.problem for record in records)
        return evaluate(engine, verifier, records, **options)

    monkeypatch.setattr(training, "evaluate", spy)

    assert train(SETTINGS).result["rft"]["validation_f1"] is not None
    assert measured == clean


def test_samples_of_a_corrected_label_are_left_out_and_the_others_are_kept(project, practice, plans, train):
    train()
    before = {example.messages[0]["content"]: example.completion for example in plans[0].examples}
    sample = KeptSample.objects.filter(verdict=-1).first()
    project.labels.filter(solution=sample.solution).update(current=False)
    project.labels.create(solution=sample.solution, first_error=0, source="adjudicated")
    train()

    after = {example.messages[0]["content"]: example.completion for example in plans[1].examples}
    corrected = render_prompt(tiny_verifier(), sample.solution.spec())[0]["content"]
    assert after.pop(corrected, None) != before.pop(corrected) == sample.text
    assert before.items() <= after.items()


def test_a_teacher_supplies_what_the_verifier_cannot(project, practice, plans, train):
    answers = {prompt_of(row): f"Teacher: {critique(DIGITS, row.solution)}" for row in practice.train}
    with mock_server(lambda prompt, seed: answers[prompt]) as server:
        verifiers.register_model(project, "big", server.name, [server.url])
        job = train(RFT_ALONE | {"rft": {"teachers": ["big"], "hints": "never", "samples": 1}})

    own, teacher = job.result["rft"]["acceptance"]
    assert 0 < teacher["labels"] == teacher["kept"] == 24 - own["kept"]
    assert job.result["rft"]["no_sample"] == 0


def test_ambiguous_labels_teach_rft_but_stay_out_of_dapo(project, practice, plans, train):
    project.labels.update(ambiguous=True)
    job = train(SETTINGS)

    assert job.result["dapo"]["ambiguous"] == 24 and len(plans) == 1
    assert job.lines.filter(text__contains="no learning signal").exists()


def test_flat_rewards_are_reported_and_the_rft_model_is_kept(project, practice, train, monkeypatch):
    monkeypatch.setattr(rewards, "reward_first_error", lambda completion, **target: -1.0)
    job = train(merge_changes(SETTINGS, {"dapo": {"most_batches": 2}}))

    assert "no learning signal" in job.result["dapo"]["note"] and job.result["dapo"]["steps"] == 0


def test_nothing_is_registered_when_dapo_leaves_the_adapter_as_it_was(project, practice, train):
    job = train(merge_changes(SETTINGS, {"lora_rank": 4, "dapo": {"learning_rate": 1e-60}}))

    assert job.state == "failed" and "left every weight as it was" in job.error
    assert project.verifiers.count() == project.language_models.count() == 1


def test_a_verifier_that_matches_no_label_fails_with_advice(project, practice, train):
    mute = verifiers.add_verifier(project, "mute", "start", prompt="{{steps}}", sampling={"max_tokens": 1})
    job = train(verifier=mute)

    assert job.state == "failed" and "teacher" in job.error


def test_a_resumed_job_ignores_newer_labels_and_repeats_no_finished_stage(
    project, practice, plans, run_jobs, monkeypatch
):
    job = training.start_training(project, settings=SETTINGS)
    with monkeypatch.context() as patch:
        patch.setattr(training, "store_weights", lambda *_: (_ for _ in ()).throw(Refused("Full.")))
        run_jobs()
    finished = [Path(plan.folder, "trained.json").stat().st_mtime_ns for plan in plans]
    add_solutions(project, 1, label=0)
    monkeypatch.setattr(training, "clear_work", lambda run: None)
    jobs.resume_job(job)
    job, _ = run_jobs()

    assert job.result["labels"] == 24
    assert [Path(plan.folder, "trained.json").stat().st_mtime_ns for plan in plans[2:]] == finished


def test_dapo_counts_its_tokens_pauses_at_the_cap_and_then_follows_corrected_labels(
    project, practice, plans, run_jobs, monkeypatch
):
    job = training.start_training(project, settings=SETTINGS)
    before = []
    with monkeypatch.context() as patch:
        reinforce = training._reinforce

        def capped(*arguments):
            job.refresh_from_db()
            before.append(job.tokens)
            type(job).objects.update(token_cap=job.tokens + 1)
            return reinforce(*arguments)

        patch.setattr(training, "_reinforce", capped)
        (job,) = run_jobs()
    assert job.state == "paused" and job.tokens > before[0] + 32 and project.verifiers.count() == 1

    project.labels.update(ambiguous=True)
    jobs.resume_job(job, token_cap=10**9)
    assert run_jobs()[0].result["dapo"]["ambiguous"] == 24


def test_samples_drawn_under_another_prompt_are_not_trained_on(project, practice, plans, train):
    train()
    KeptSample.objects.update(text="OLD")
    train(
        verifier=verifiers.add_verifier(
            project, "edited", "start", prompt="? {{steps}}", sampling={"max_tokens": 20}
        )
    )

    assert "OLD" not in {example.completion for example in plans[1].examples}


def test_any_registered_model_can_be_the_start(project, practice, train):
    model = verifiers.register_model(project, "other", tiny_verifier().model.name)
    trained = train(model=model).verifier

    assert (trained.parent.model, trained.prompt) == (model, practice.verifier.prompt)


def test_a_rehearsal_needs_no_labels_and_keeps_nothing(project, cast, plans, train, pages):
    register_tiny(project)
    project.refresh_from_db()
    with pytest.raises(Refused, match="no labels yet"):
        train()
    job = train({"preset": "practice"}, rehearse=True)

    assert list(job.result["seconds"]) and [type(plan) for plan in plans] == [SupervisedRun, ReinforcedRun]
    assert project.verifiers.count() == 1 and not Path(plans[1].folder).exists()
    assert "This machine can score and train" in pages(cast.admin).get(job.get_absolute_url()).text


def test_the_command_waits_for_the_score_and_says_what_to_do_next(project, practice, command):
    brief = ["--preset=practice", "--set=supervised.steps=2", "--set=dapo.steps=0"]
    trained = command("train", "--name=v2", *brief)

    f1 = verifiers.find_verifier(project, "v2").validation_f1
    assert json.loads(trained.out)["verifier"] == "v2"
    assert f"validation is {f1:.1f}." in trained.err and "verifier promote v2" in trained.err
    assert "can score and train start" in command("train", "--rehearse", *brief).err
    with pytest.raises(MisstepError, match=r"token cap.* Resume Job \d+"):
        command(
            "train", "--verifier=v2", "--set=rft.keep=3", "--set=rft.hints=never", "--token-cap=1", *brief
        )
    with pytest.raises(CommandError, match="--token-cap"):
        command("train", "--token-cap=-5")


def test_an_adapter_is_served_by_its_parents_server_and_a_full_checkpoint_is_not(project, practice, train):
    answers = {prompt_of(row): critique(DIGITS, row.solution) for row in practice.train + practice.validation}
    settings = RFT_ALONE | {"rft": {"hints": "never"}}
    with mock_server(lambda prompt, seed: answers[prompt]) as server:
        base = tiny_verifier().model.name
        served = verifiers.add_verifier(
            project, "served", server.name, [server.url], base=base, prompt="{{steps}}"
        )
        assert "--max-lora-rank 4" in check_training(project, served, settings | {"lora_rank": 4})["serving"]
        adapted = train(settings | {"lora_rank": 4}, verifier=served).verifier
        full = train(settings, verifier=adapted).verifier

    assert list(server.adapters.values()) == [adapted.spec().model.adapter]
    assert (full.model.endpoints, full.model.adapter, bool(full.model.weights)) == ([], "", True)


def test_an_export_loads_in_transformers_by_its_cards_own_code(
    project, cast, practice, train, rest, run_jobs, tmp_path
):
    train(RFT_ALONE | {"lora_rank": 4}, name="v2")
    client, url = rest(cast.admin), f"{API}/verifiers/v2/export/"
    assert client.get(url).status_code == 404
    assert client.post(url).status_code == 202
    run_jobs()
    with tarfile.open(fileobj=BytesIO(b"".join(client.get(url).streaming_content))) as archive:
        archive.extractall(tmp_path, filter="data")

    card, scope = (tmp_path / "v2" / "README.md").read_text(), {}
    exec(card.partition("```python")[2].partition("```")[0], scope)
    solution = practice.bench[0].solution
    assert scope["verify"](str(tmp_path / "v2"), solution.problem, solution.steps).startswith(
        "Step 0 ends in"
    )
    assert not list(tmp_path.glob("v2/adapter*")) and '"labels": 24' in card
    assert tiny_verifier().model.name not in card


def test_a_launch_says_that_an_endpoint_alone_cannot_be_trained(project, cast, rest):
    add_practice(project, train=2)
    project.labels.all().delete()
    verifiers.add_verifier(project, "remote", "big", ["http://gpu.invalid/v1"])
    refused = rest(cast.admin).post(f"{API}/rounds/", {"budget": 1, "train": True}, format="json")

    assert refused.status_code == 400 and "cannot be trained" in refused.json()["train"][0]
    assert (
        rest(cast.admin).post(f"{API}/rounds/", {"budget": 1, "train": False}, format="json").status_code
        < 300
    )


@pytest.mark.parametrize(
    ("settings", "machine", "message"),
    [
        ({"preset": "huge"}, {}, "no training preset"),
        ({"dapo": {"stepz": 1}}, {}, "stepz"),
        ({"rft": {"teachers": ["nobody"]}}, {}, "no model “nobody”"),
        ({"preset": "paper"}, {}, "32 GPUs"),
        ({"preset": "one-gpu"}, {"packages": ["torch", "trl", "peft"]}, "need vllm"),
        ({"preset": "practice"}, {"disk": 1000}, "Checkpoints take"),
        ({"preset": "practice"}, {"memory": 1000}, "takes at least"),
    ],
)
def test_a_launch_checks_the_training_workers_machine(project, settings, machine, message):
    verifier = register_tiny(project)
    ample = Machine([Gpu("0", "GPU-a", 80 * GIB, 0)], GIB, GIB, ["torch", "trl", "peft", "vllm"])
    worker = Worker(name="gpu", queues=[Queue.TRAINING], heartbeat=timezone.now())
    worker.machine = msgspec.to_builtins(ample)
    worker.save()
    assert check_training(project, verifier, {})["preset"] == "one-gpu"

    worker.machine |= machine
    worker.save()
    with pytest.raises(Refused, match=message):
        check_training(project, verifier, settings)
