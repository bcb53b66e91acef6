import json
from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from annotator.domain import bulk
from annotator.domain.corpus import corpus
from annotator.domain.people import people
from annotator.domain.training.training_sets import trainable_solutions
from annotator.models.corpus import Upload
from learning.records import choose_split
from tests.factories import make_record
from tests.labeling import API, seat, start_round, vote
from tests.learning.files import ROWS, as_lines, as_table

STEPS = ["First.", "Second.", "Third."]
ODD = [{"task": "p", "lines": STEPS, "wrong_line": 3}]


def upload(content, name="rows.jsonl"):
    content = as_lines(content) if isinstance(content, list) else content
    return SimpleUploadedFile(name, content if isinstance(content, bytes) else content.encode())


@pytest.fixture
def load(admin, run_jobs):
    """`load(content, **options)` imports over REST, and returns the job as REST shows it."""

    def post(content, **options):
        reply = admin.post(f"{API}imports/", {"file": upload(content), **options}, format="multipart")
        assert reply.status_code == 202, reply.content
        run_jobs()
        return admin.get(f"/api/v1/jobs/{reply.json()['id']}/").json()

    return post


@pytest.fixture(params=[1, corpus.BATCH_RECORDS], ids=["a batch a record", "one batch"])
def any_batching(request, monkeypatch):
    monkeypatch.setattr(corpus, "BATCH_RECORDS", request.param)


def counts(job):
    assert job["state"] == "succeeded", job["error"]
    return job["result"]["added"], job["result"]["duplicates"]


def current_labels(project):
    return list(
        project.labels.filter(current=True).order_by("solution").values_list("first_error", flat=True)
    )


def test_a_file_is_imported_once_whatever_its_format(load, admin, project):
    assert counts(load(ROWS)) == (2, 0)
    assert counts(load(ROWS)) == counts(load(as_table(ROWS).encode("utf-16"))) == (0, 2)
    shown = admin.get(f"{API}solutions/").json()["results"]
    assert [
        (row["external_id"], row["problem"], row["steps"], row["label"], row["split"]) for row in shown
    ] == [(*row.values(), choose_split(row["problem"])) for row in ROWS]
    assert project.labels.count() == 2


def test_one_bad_row_stops_everything_unless_bad_rows_are_skipped(load, admin, project, any_batching):
    content = as_lines(ROWS) + '{"problem": "p", "steps": ["s"], "label": 99}\n{"broken\n'
    failed = load(content)
    assert failed["state"] == "failed" and "Row 3: label is 99" in failed["error"]
    assert not project.problems.exists()

    skipped = load(content, skip_bad_rows=True)
    assert counts(skipped) == (2, 0)
    for job in (failed, skipped):
        bad = admin.get(f"{API}imports/{job['id']}/bad-rows.jsonl").getvalue().splitlines()
        assert [(row["row"], row["content"]) for row in map(json.loads, bad)] == [
            (3, '{"problem": "p", "steps": ["s"], "label": 99}'),
            (4, '{"broken'),
        ]


def test_labels_that_count_from_1_import_only_once_a_mapping_says_so(load, project):
    mapping = {"problem": "task", "steps": "lines", "label": "wrong_line"}
    doubted = load(ODD, mapping=json.dumps(mapping), skip_bad_rows=True)
    assert doubted["result"]["needs_mapping"] and "may count from 1" in doubted["error"]
    assert counts(load(ODD, mapping=json.dumps(mapping | {"first_step": 1}))) == (1, 0)
    assert current_labels(project) == [2]


def test_labels_may_be_ignored_kept_later_and_made_gold(load, project):
    load(ROWS, labels="ignore")
    assert current_labels(project) == []
    load(ROWS)
    assert current_labels(project) == [-1, 0] and not project.labels.filter(gold=True).exists()
    load(ROWS, labels="gold")
    assert project.labels.filter(gold=True, current=True).count() == project.labels.count() == 2


def test_rows_that_disagree_on_a_label_make_one_disputed_solution(load, project, any_batching):
    rows = [{"problem": "p", "steps": STEPS, "label": label} for label in (0, 0, 1, 0)]
    job = load(rows)
    assert counts(job) == (1, 3) and job["result"]["labels"] == {"added": 0, "disputed": 1, "overruled": 0}
    load(rows)
    assert current_labels(project) == []
    assert sorted(project.labels.values_list("first_error", flat=True)) == [0, 1]
    assert project.cases.get().state == "disputed"


@pytest.mark.parametrize(("votes", "labels"), [((1, 1, 1), [1]), ((-1, -1, 2), [])])
def test_the_experts_outcome_stands_against_an_imported_label(load, project, cast, rest, votes, labels):
    solution = vote(project, seat(rest, cast.ann, cast.bob, cast.cy), *votes).solution
    job = load([{"problem": solution.problem.statement, "steps": solution.steps, "label": 0}])
    assert job["result"]["labels"]["overruled"] == 1
    assert current_labels(project) == labels


def test_one_solution_in_the_benchmark_keeps_all_eight_out_of_training(load, project, any_batching):
    rows = [{"problem": "What is 2 + 2?", "steps": [f"Way {n}."], "split": "train"} for n in range(8)]
    rows[3]["problem"], rows[5]["split"] = " What is 2+2?\n", "bench"
    assert load(rows)["result"]["problems"]["by_split"] == {"bench": 1}
    later = load([{"problem": "What is 2 +2?", "steps": ["A ninth way."]}], split="train")
    assert later["result"]["problems"]["kept_split"] == 1
    assert project.problems.get().solutions.count() == 9
    assert not trainable_solutions(project).exists()


def test_a_known_problem_keeps_its_split_and_only_an_unused_one_can_be_held_out(load, project):
    load(ROWS, split="train")
    project.problems.filter(statement=ROWS[0]["problem"]).update(trained_on=True)
    told = load(ROWS, split="bench")["result"]["problems"]
    assert told["kept_split"] == 2
    assert told["kept_split_examples"][0] == {
        "problem": ROWS[0]["problem"],
        "named": "bench",
        "kept": "train",
    }
    moved = load(ROWS, split="bench", hold_out=True)["result"]["problems"]
    assert (moved["held_out"], moved["kept_split"]) == (1, 1)
    load(ROWS, split="train", hold_out=True)
    assert list(project.problems.order_by("pk").values_list("split", flat=True)) == ["train", "bench"]


def test_a_later_file_fills_in_a_missing_reference_and_never_replaces_one(load, project):
    load([{"problem": "p", "steps": STEPS}])
    assert counts(load([{"problem": "p", "answer": "4"}, {"problem": "q", "answer": "5"}])) == (1, 1)
    assert load([{"problem": "p", "answer": "7"}])["result"]["problems"]["other_answers"] == 1
    assert project.problems.get(statement="p").reference_answer == "4"


def test_traces_wait_for_a_summary_and_a_summarized_one_is_still_known(load, project):
    rows = [
        {"problem": "p", "response": text} for text in ("Hmm.</think>4", "<think>Hmm", "Add.\n\nIt is 4.")
    ]
    result = load(rows)["result"]
    assert (result["traces"], result["unfinished"]) == (2, 1)
    assert list(project.solutions.order_by("pk").values_list("step_count", "unfinished")) == [
        (0, False),
        (0, True),
        (2, False),
    ]
    project.solutions.filter(trace=rows[0]["response"]).update(steps=STEPS, step_count=3)
    assert counts(load([rows[0], rows[0] | {"steps": STEPS}, rows[0] | {"steps": ["Another summary."]}])) == (
        1,
        2,
    )


def test_damaged_text_is_stored_and_reported_with_its_row(load, project):
    job = load(r'{"problem": "a\u0000\ud800 \\u0000", "steps": ["\frac{1}{2}"], "odd\u0000": 1}')
    assert project.problems.get().statement == "a\ufffd\ufffd \\u0000"
    assert project.solutions.get().steps == ["\x0crac{1}{2}"]
    assert [warning[:6] for warning in job["result"]["first_warnings"]] == ["Row 1:", "Row 1:"]
    assert load(r'{"a\u0000\ud800": 1}')["state"] == "failed"


def test_the_expert_sees_where_a_backslash_was_lost(load, project, cast, pages):
    load(r'{"problem": "p", "steps": ["So $\frac{1}{2}$."]}')
    start_round(project, solutions=list(project.solutions.all()))
    page = pages(cast.ann).get("/p/algebra/work/", follow=True).text
    assert r'U+000C">\f</span>rac{1}{2}' in page


def test_nothing_crosses_projects(load, project):
    other = people.create_project("other", "Other")
    corpus.add_records(
        other, [make_record(problem=ROWS[0]["problem"], steps=tuple(ROWS[0]["steps"]))], split="bench"
    )
    job = load(ROWS, split="train")
    assert counts(job) == (2, 0) and job["result"]["problems"]["kept_split"] == 0


def test_the_work_of_an_import_does_not_grow_with_the_pool_whatever_the_planner_believes(project):
    def rows_read_to_add_some():
        sql = "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables"
        before = bulk.query(sql)[0][0]
        corpus.add_records(project, [make_record(label=0) for _ in range(100)])
        return bulk.query(sql)[0][0] - before

    corpus.add_records(people.create_project("first", "First"), (make_record(label=0) for _ in range(500)))
    bulk.query("ANALYZE annotator_problem, annotator_solution, annotator_label")
    into_empty = rows_read_to_add_some()
    corpus.add_records(project, (make_record(label=0) for _ in range(2_000)))
    assert 0 < rows_read_to_add_some() <= into_empty


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "file"),
        ({"file": ""}, "file"),
        ({"file": ROWS, "split": "test"}, "split"),
        ({"file": ROWS, "labels": "maybe"}, "labels"),
        ({"file": ROWS, "mapping": '{"step": "x"}'}, "mapping"),
    ],
)
def test_a_bad_request_names_its_field(admin, body, field):
    body = {name: upload(value) if name == "file" else value for name, value in body.items()}
    reply = admin.post(f"{API}imports/", body, format="multipart")
    assert (reply.status_code, list(reply.json())) == (400, [field])


def test_only_a_site_admin_names_a_path_and_only_an_admin_imports(cast, rest, run_jobs, tmp_path):
    (path := tmp_path / "rows.jsonl").write_text(as_lines(ROWS))
    statuses = [
        rest(user).post(f"{API}imports/", {"dataset": str(path)}).status_code
        for user in (cast.stranger, cast.reviewer, cast.admin, cast.root)
    ]
    assert statuses == [404, 403, 403, 202]
    assert run_jobs()[0].result["added"] == 2 and path.exists()


def test_an_upload_is_deleted_once_it_is_imported_or_stale(
    load, django_capture_on_commit_callbacks, monkeypatch
):
    monkeypatch.setattr("annotator.domain.jobs.jobs.wake", lambda job: None)
    load(ODD)
    stale = Upload.objects.get().file.name
    Upload.objects.update(created_at=timezone.now() - timedelta(days=8))
    assert default_storage.exists(stale)
    with django_capture_on_commit_callbacks(execute=True):
        load(ROWS)
    assert not Upload.objects.exists() and not default_storage.exists(stale)


def test_the_page_previews_maps_imports_and_lets_a_failed_import_be_mended(cast, pages, project, run_jobs):
    browser = pages(cast.admin)
    preview = browser.post("/p/algebra/imports/", {"file": upload(ODD)}).url
    assert "No column holds the problem" in browser.get(preview).text
    chosen = {"map-problem": "column:task", "map-steps": "column:lines", "map-label": "column:wrong_line"}
    assert "may count from 1" in browser.post(preview, chosen).text
    job_page = browser.post(preview, chosen | {"start": "", "split": "bench"}).url
    run_jobs()
    assert preview in browser.get(job_page).text
    assert 'value="column:lines" selected' in browser.get(preview).text

    chosen["map-first_step"] = "1"
    assert "First wrong step" in browser.post(preview, chosen).text and not project.solutions.exists()
    job_page = browser.post(preview, chosen | {"start": ""}).url
    run_jobs()
    assert "Added 1." in browser.get(job_page).text and current_labels(project) == [2]


def test_the_preview_shows_a_files_text_as_text(cast, pages):
    content = (
        r'{"problem": "<script>x</script>\ud800", "\ud800": 1, "<b>": "<img src=x>\u0000", "steps": ["s"]}'
    )
    page = pages(cast.admin).post("/p/algebra/imports/", {"file": upload(content)}, follow=True).text
    assert "&lt;script&gt;x" in page and "&lt;img src=x" in page and "<img src=x" not in page


@pytest.mark.parametrize(
    ("name", "added", "duplicates", "solutions", "labels"),
    [
        ("processbench/gsm8k.json", 400, 0, 400, 400),
        ("processbench/math.json", 1000, 0, 1000, 1000),
        ("long_cot/r1_distill_traces.jsonl", 20, 0, 20, 0),
        ("long_cot/xtuner_rollouts.jsonl", 32, 0, 32, 0),
        ("long_cot/ollama_outputs.json", 5, 0, 5, 0),
        ("voting/qwen_math_100x8.jsonl", 724, 76, 724, 0),
        ("problems/gsm8k_test.jsonl", 1319, 0, 0, 0),
        ("problems/math500.jsonl", 500, 0, 0, 0),
        ("prm800k/prm800k-phase1-test-example.json", 1, 0, 1, 1),
        ("prm800k/prm800k-phase1-train-example.json", 3, 0, 3, 2),
        ("prm800k/prm800k-phase2-test-example.json", 1, 0, 1, 1),
    ],
)
def test_public_files_import_with_no_options(
    load, project, shared_data, name, added, duplicates, solutions, labels
):
    assert counts(load((shared_data / name).read_bytes())) == (added, duplicates)
    assert (project.solutions.count(), project.labels.count()) == (solutions, labels)


def test_stepverify_becomes_612_solutions_with_a_mapping(load, project, shared_data):
    content = (shared_data / "stepverify/dataset.json").read_bytes()
    assert load(content)["result"]["needs_mapping"]
    mapping = {
        "steps": "student_incorrect_solution",
        "label": "incorrect_index",
        "explanation": "error_description",
    }
    assert counts(load(content, mapping=json.dumps(mapping))) == (612, 390)
    assert len(current_labels(project)) + project.cases.count() == 612


def test_gsm8k_for_training_then_processbench_for_the_benchmark_reports_the_overlap(
    load, project, shared_data
):
    load((shared_data / "problems/gsm8k_test.jsonl").read_bytes(), split="train")
    job = load((shared_data / "processbench/gsm8k.json").read_bytes(), split="bench")
    assert job["result"]["problems"]["kept_split"] == 375
    assert project.problems.count() == project.problems.filter(split="train").count() == 1319
