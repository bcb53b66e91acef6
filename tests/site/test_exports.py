import hashlib
import io
import json
import zipfile

import msgspec
import pytest

from annotator.domain.bench import exports, releases
from annotator.domain.corpus import faithfulness
from annotator.domain.corpus.corpus import add_records
from annotator.domain.labeling import reviews
from annotator.domain.people import people
from annotator.domain.verifiers.verifiers import add_verifier
from annotator.models.jobs import Job
from annotator.models.verifications import Evaluation
from annotator.models.verifiers import KeptSample, LanguageModel, Verifier
from learning.records import FORMATS, read_records
from tests.factories import add_solutions
from tests.labeling import API, seat, vote
from tests.learning.files import save
from tests.programs import misstep


@pytest.fixture
def experts(cast, rest):
    return seat(rest, cast.ann, cast.bob, cast.cy)


@pytest.fixture
def publish(admin, run_jobs):
    def post(name, **options):
        reply = admin.post(f"{API}releases/", {"name": name, **options})
        assert reply.status_code == 202, reply.content
        job = run_jobs()[-1]
        assert job.state == "succeeded", job.error
        return fetch(admin, f"releases/{name}.md").decode()

    return post


def fetch(client, path):
    reply = client.get(f"{API}{path}")
    assert reply.status_code == 200, reply.content
    return reply.getvalue()


def rows(client, path):
    return [json.loads(line) for line in fetch(client, path).splitlines()]


def test_labels_come_with_their_source_and_the_experts_answers_under_pseudonyms(
    project, admin, experts, monkeypatch
):
    monkeypatch.setattr("annotator.domain.labeling.records.BATCH", 1)
    agreed = vote(project, experts, 2, 2, 3).solution
    vote(project, experts, -1, -1, 2)
    [imported] = add_solutions(project, 1, id="", label=-1)
    first, second = rows(admin, "labels.jsonl")
    assert (first["id"], first["steps"], first["label"], first["label_source"]) == (
        agreed.external_id,
        agreed.steps,
        2,
        "agreed",
    )
    pseudonyms = project.members.filter(role="expert").order_by("pk").values_list("pseudonym", flat=True)
    assert first["annotations"] == [
        {"pseudonym": name, "index": index, "explanation": f"Because of step {index}."}
        for name, index in zip(pseudonyms, (2, 2, 3), strict=False)
    ]
    assert (second["id"], second["label_source"], second["annotations"]) == (
        f"misstep-{imported.pk}",
        "imported",
        [],
    )


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_imports_as_the_same_records(project, admin, tmp_path, format):
    steps = ('=a, "b"\nc' + "x" * 200_000, " x ≤ π")
    fields = {
        "reference_answer": "007",
        "explanation": "=1+1",
        "generator": "g",
        "subset": "s",
        "response": "a</think>b",
    }
    add_solutions(
        project, 1, "bench", steps=steps, label=1, final_answer="-3", final_answer_correct=False, **fields
    )
    add_solutions(project, 1, label=-1)
    path = save(tmp_path, fetch(admin, f"labels.{format}"))
    assert add_records(project, read_records(path)).added == 0
    add_records(copy := people.create_project("copy", "Copy"), read_records(path))
    assert b"".join(exports.export_labels(copy, "jsonl").open()) == fetch(admin, "labels.jsonl")


def test_the_etag_of_the_labels_changes_with_their_bytes_and_not_otherwise(project, admin, cast):
    def etag():
        return admin.get(f"{API}labels.jsonl")["ETag"]

    [solution] = add_solutions(project, 1, label=1)
    seen = [etag()]
    add_solutions(project, 1)
    assert admin.get(f"{API}labels.jsonl", headers={"If-None-Match": seen[0]}).status_code == 304
    for change in (
        lambda: reviews.correct_label(cast.reviewer, solution, 2, "It is the next step."),
        lambda: project.problems.update(reference_answer="4"),
        lambda: project.problems.update(split="bench"),
        lambda: project.solutions.update(final_answer_correct=True),
        lambda: project.solutions.update(retired=True),
    ):
        change()
        assert etag() not in seen
        seen.append(etag())


def test_a_release_holds_only_the_bench_splits_settled_labels_and_its_card_says_so(
    project, admin, experts, cast, publish
):
    bench = {"split": "bench", "subset": "a|b", "generator": "<i>r1</i>"}
    agreed = vote(project, experts, 2, 2, 2, **bench)
    agreed.round.settings = {"quotas": {"final_answer_correct": {"true": 1, "false": 3}}}
    agreed.round.save()
    reviews.adjudicate(cast.reviewer, vote(project, experts, -1, -1, 2, **bench), -1, "It holds.")
    vote(project, experts, -1, 0, 3, **bench)
    contaminated = vote(project, experts, 1, 1, 1, **bench).solution.problem_id
    project.problems.filter(pk=contaminated).update(contaminated=True)
    vote(project, experts, 1, 1, 1, split="train")
    add_solutions(project, 1, label=0, **bench)
    project.members.filter(user=cast.ann).update(simulated=True)

    card = publish("v1.0", license="CC-BY-4.0", notes="Made in *spring*.")
    released = rows(admin, "releases/v1.0.jsonl")
    assert [(row["label"], row["label_source"]) for row in released] == [(2, "agreed"), (-1, "adjudicated")]
    for fact in (
        'license: "cc-by-4.0"',
        "Made in *spring*.",
        "Simulated experts: 1 of 3.",
        "| 1 | 1 | random | final answer correct: true 1, false 3 |",
        "| a\\|b | 1 | 1 |",
        "| \\<i\\>r1\\</i\\> | 1 | 1 |",
        "| Pairs of answers that are the same | 58.3% of 12 |",
        "| Disputes that no reviewer has decided | 1 |",
        "matches another benchmark or split | 1 |",
        "| Always “correct” | 2 | 0.0 | 50.0 | 66.7 |",
    ):
        assert fact in card
    assert "were imported" not in card
    assert not {"ann", "bob", "cy"} & {
        answer["pseudonym"] for row in released for answer in row["annotations"]
    }


def test_imported_labels_enter_a_release_only_when_asked_and_the_card_says_so(project, admin, publish):
    add_solutions(project, 2, "bench", label=0)
    refused = admin.post(f"{API}releases/", {"name": "v1"})
    assert refused.status_code == 409 and "Include its 2 imported labels" in refused.text
    assert "2 of the 2 labels were imported" in publish("v1", include_imported=True)


def test_a_correction_leaves_v1_as_it_was_and_v2_lists_it(project, admin, cast, publish):
    corrected, withdrawn, _ = add_solutions(project, 3, "bench", label=0)
    publish("v1", include_imported=True)
    before = [fetch(admin, f"releases/v1.{format}") for format in releases.DOWNLOADS]
    reviews.correct_label(cast.reviewer, corrected, 2, "It is later.")
    project.solutions.filter(pk=withdrawn.pk).update(retired=True)
    add_solutions(project, 1, "bench", label=-1)
    card = publish("v2", include_imported=True)
    assert [fetch(admin, f"releases/v1.{format}") for format in releases.DOWNLOADS] == before
    assert "Since v1: 1 added, 1 removed, 1 corrected." in card
    assert f"| {corrected.external_id} | corrected | 0 | 2 |" in card


def test_a_baseline_is_scored_against_the_releases_own_labels(project, publish):
    solutions = add_solutions(project, 2, "bench", label=1) + add_solutions(project, 2, "bench", label=-1)
    model = LanguageModel.objects.create(project=project, name="m", source="m")
    Evaluation.objects.create(
        verifier=Verifier.objects.create(project=project, name="v", model=model),
        job=Job.objects.create(project=project, kind="evaluate", state="succeeded"),
        **{"split": "bench", "with_reference": False, "report": {}, "labels": [0, 0, 0]},
        solution_ids=[solution.pk for solution in solutions[:3]],
        predictions=[1, None, -1],
    )
    assert "| v | 3 | 66.7 | 66.7 | 66.7 |" in publish("v1", include_imported=True)


def test_the_card_names_the_summarizer_and_how_faithful_it_was(project, cast, publish):
    model = LanguageModel.objects.create(project=project, name="qwen", source="/private/weights")
    job = Job.objects.create(project=project, kind="summarize", state="succeeded")
    for solution in add_solutions(project, 3, "bench", label=0):
        project.summaries.create(solution=solution, model=model, job=job, attempts=1)
    for _ in range(2):
        faithfulness.judge_summary(faithfulness.draw_summary(project, cast.reviewer), cast.reviewer, True)
    card = publish("v1", include_imported=True)
    assert "| qwen | 3 | 2 of 2 | 34–100% |" in card and "/private" not in card


def test_a_release_has_one_name_checksums_and_subsets(project, admin, publish, tmp_path):
    for subset in ("easy", "hard"):
        add_solutions(project, 2, "bench", label=0, subset=subset)
    publish("v1", include_imported=True)
    for name, status in (("v1", 409), ("../v2", 400)):
        reply = admin.post(f"{API}releases/", {"name": name, "include_imported": True})
        assert (reply.status_code, list(reply.json())) == (status, ["name"])

    whole = list(read_records(save(tmp_path, fetch(admin, "releases/v1.jsonl"))))
    for format in FORMATS:
        reply = admin.get(f"{API}releases/v1.{format}", headers={"Accept": "text/csv"})
        content = reply.getvalue()
        assert reply["ETag"] == f'"{hashlib.sha256(content).hexdigest()}"'
        assert (
            admin.get(f"{API}releases/v1.{format}", headers={"If-None-Match": reply["ETag"]}).status_code
            == 304
        )
        assert list(read_records(save(tmp_path, content))) == whole
        assert (
            list(read_records(save(tmp_path, fetch(admin, f"releases/v1.{format}?subset=hard")))) == whole[2:]
        )
    assert "Its subsets: easy, hard" in admin.get(f"{API}releases/v1.csv?subset=odd").text
    assert (
        admin.get(f"{API}releases/v1.xlsx").status_code
        == admin.get(f"{API}releases/v9.csv").status_code
        == 404
    )


def test_the_datasets_library_opens_the_hub_folder_and_each_file(project, admin, experts, publish, tmp_path):
    from learning.records.hub_rows import datasets

    add_solutions(project, 1, "bench", label=-1)
    vote(project, experts, 2, 2, 2, split="bench", final_answer_correct=False)
    publish("v1", include_imported=True)
    zipfile.ZipFile(io.BytesIO(fetch(admin, "releases/v1.zip"))).extractall(tmp_path)
    folder, cache = tmp_path / "algebra-v1", str(tmp_path / "cache")
    sums = dict(line.split()[::-1] for line in (folder / "SHA256SUMS").read_text().splitlines())
    assert sums == {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.glob("*.*")}
    assert datasets.load_dataset(str(folder), split="test", cache_dir=cache).to_list() == rows(
        admin, "releases/v1.jsonl"
    )
    for format in FORMATS:
        files = str(folder / f"bench.{format}")
        loaded = datasets.load_dataset(
            format.removesuffix("l"), data_files=files, split="train", cache_dir=cache
        )
        assert list(loaded["label"]) == [-1, 2] and loaded.column_names[0] == "id"


def test_a_read_only_token_fetches_releases_and_nothing_else(project, cast, rest, publish):
    add_solutions(project, 1, "bench", label=0)
    publish("v1", include_imported=True)
    reader = rest(cast.admin, scope="releases")
    for path in ("releases/", "releases/v1/", "releases/v1.parquet", "releases/v1.zip"):
        assert reader.get(f"{API}{path}").status_code == 200
        assert rest(cast.ann).get(f"{API}{path}").status_code == 403
    for path in ("labels.jsonl", "training-sets/stepwise.jsonl", "solutions/", "imports/", "jobs/"):
        assert (
            reader.get(f"{API}{path}").status_code
            == rest(cast.reviewer).get(f"{API}{path}").status_code
            == 403
        )
    assert reader.post(f"{API}releases/", {"name": "v2", "include_imported": True}).status_code == 403


def test_a_release_that_is_cancelled_midway_leaves_no_row_and_no_file(project, admin, run_jobs, monkeypatch):
    from annotator.storage import list_files

    add_solutions(project, 1, "bench", label=0)
    before = set(list_files("releases"))
    monkeypatch.setattr(releases, "write_card", lambda facts: str(project.jobs.update(state="cancelled")))
    releases.start_release(project, "v1", include_imported=True)
    run_jobs()
    assert not project.releases.exists() and set(list_files("releases")) == before


def test_training_sets_hold_the_train_split_alone_in_trls_formats(project, admin):
    [faulty] = add_solutions(project, 1, label=1, explanation="It adds wrongly.")
    [sound] = add_solutions(project, 1, label=-1)
    for split in ("bench", "validation"):
        add_solutions(project, 1, split, label=0)
    project.problems.filter(pk=add_solutions(project, 1, label=0)[0].problem_id).update(contaminated=True)
    asking = add_verifier(project, "v1", "Qwen/Qwen3-8B").asking_key
    for solution, verdict in ((sound, -1), (faulty, 3)):
        KeptSample.objects.create(
            solution=solution, asking=asking, verdict=verdict, text=f"So \\boxed{{{verdict}}}", hinted=False
        )

    assert [
        (row["prompt"], row["completions"], row["labels"])
        for row in rows(admin, "training-sets/stepwise.jsonl")
    ] == [
        (faulty.problem.statement, faulty.steps[:2], [True, False]),
        (sound.problem.statement, sound.steps, [True] * 4),
    ]
    pairs = rows(admin, "training-sets/prompt-completion.jsonl")
    assert [(row["source"], row["completion"]) for row in pairs] == [
        ("label", [{"role": "assistant", "content": "It adds wrongly.\n\n\\boxed{1}"}]),
        ("verification", [{"role": "assistant", "content": "So \\boxed{-1}"}]),
    ]
    assert faulty.steps[3] in pairs[0]["prompt"][0]["content"]
    assert set(project.problems.filter(trained_on=True)) == {faulty.problem, sound.problem}


def test_the_pages_publish_show_and_download_a_release(project, cast, pages, admin, run_jobs):
    def publish(name):
        form = {
            "name": name,
            "include_imported": "on",
            "notes": "<script>x</script> ![](http://example.org/x)",
        }
        job_page = browser.post("/p/algebra/releases/", form).url
        run_jobs()
        assert f"/p/algebra/releases/{name}/" in browser.get(job_page).text

    browser = pages(cast.admin)
    add_solutions(project, 1, "bench", label=0)
    add_solutions(project, 1, label=0)
    for name in ("v1", "v2", "v3"):
        publish(name)
    card = browser.get("/p/algebra/releases/v1/").text.partition("<article")[2]
    assert "Class balance" in card and "<script>" not in card and "<img" not in card
    assert browser.get("/p/algebra/releases/v1.csv").getvalue() == fetch(admin, "releases/v1.csv")
    assert browser.get("/p/algebra/releases/labels/all.jsonl?split=bench").getvalue() == fetch(
        admin, "releases/v1.jsonl"
    )
    assert b'"labels":[false]' in browser.post("/p/algebra/releases/training-sets/stepwise.jsonl").getvalue()


def test_the_commands_import_release_and_export(transactional_db, tmp_path):
    people.create_project("algebra", "Algebra")
    content = '{"task": "p", "steps": ["a", "b"], "label": 2}\n{"task": ""}\n'
    options = ["--map", "problem=task", "--map", "first_step=1", "--split", "bench", "--skip-bad-rows"]
    done = misstep(
        "import", "-", "--project", "algebra", *options, "--bad-rows", tmp_path / "bad", input=content
    )
    assert done.returncode == 0 and "Added 1." in done.stdout and "Row 2: problem is missing" in done.stderr
    assert msgspec.json.decode((tmp_path / "bad").read_bytes())["row"] == 2
    assert misstep("release", "v1", "--project", "algebra", "--include-imported").returncode == 0
    misstep(
        "export", "--project", "algebra", "--release", "v1", "--format", "folder", "--out", tmp_path / "v1"
    )
    printed = misstep("export", "--project", "algebra").stdout
    assert printed == (tmp_path / "v1" / "bench.jsonl").read_text() and json.loads(printed)["label"] == 1
    missing = misstep("import", tmp_path / "none.csv", "--project", "algebra")
    assert missing.returncode == 1 and "No such file" in missing.stderr
