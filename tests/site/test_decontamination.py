import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotator.domain.corpus import decontamination
from annotator.domain.errors import Conflict
from learning.decontamination import Embedder
from tests.factories import add_solutions

API = "/api/v1/projects/algebra/"
PAGE = "/p/algebra/traces/decontamination/"
PEARS = "A crate holds 120 pears and 45 of them are ripe. How many are not ripe?"
REWORDED = "How many pears are not ripe, if 45 of the 120 in a crate are ripe?"
OTHER = "Find the area of a circle of radius 7."


@pytest.fixture
def embedder(settings, tmp_path):
    """A real sentence-transformers model with random word vectors, so that shared words make texts near."""
    import numpy as np
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.WordLevel(unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.train_from_iterator([PEARS, REWORDED, OTHER], trainers.WordLevelTrainer(show_progress=False))
    weights = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 256)).astype(np.float32)
    SentenceTransformer(modules=[StaticEmbedding(tokenizer, weights)]).save(
        str(tmp_path), create_model_card=False
    )
    settings.EMBEDDER = str(tmp_path)


def upload(*problems, field="question"):
    return SimpleUploadedFile(
        "test.jsonl", "\n".join(json.dumps({field: text}) for text in problems).encode()
    )


def add(project, problem, split="train"):
    return add_solutions(project, 1, split, problem=problem)[0].problem


def kept_out(project):
    return set(project.problems.filter(contaminated=True).values_list("statement", flat=True))


def check(project, run_jobs, *problems):
    decontamination.start_check(project, file=upload(*problems) if problems else None, exact_only=True)
    return run_jobs()[-1].result


def test_a_rewording_is_kept_out_and_each_embedding_is_paid_for_once(
    project, cast, rest, embedder, run_jobs, monkeypatch
):
    add(project, REWORDED)
    add(project, OTHER)
    client = rest(cast.admin)
    assert (
        client.post(f"{API}decontamination/", {"file": upload(PEARS)}, format="multipart").status_code == 202
    )
    assert run_jobs()[0].result["kept_out"] == 1
    [match] = client.get(f"{API}matches/").json()["results"]
    assert (match["problem"], match["original"], match["how"], match["twin"]) == (
        REWORDED,
        PEARS,
        "similar",
        None,
    )
    assert kept_out(project) == {REWORDED}

    assert check(project, run_jobs)["kept_out"] == 1, "an exact-only check must not release a rewording"

    monkeypatch.delattr(Embedder, "embed")
    client.post(f"{API}decontamination/", {"threshold": 1.4}, format="json")
    assert run_jobs()[0].state == "succeeded"
    assert kept_out(project) == set()


def test_a_cleared_match_stays_cleared_unless_another_benchmark_has_the_problem(
    project, cast, rest, run_jobs
):
    add(project, PEARS.upper())
    check(project, run_jobs, PEARS)
    route = f"{API}matches/{project.matches.get().pk}/"
    assert rest(cast.ann).put(route, {"state": "cleared"}, format="json").status_code == 403
    assert rest(cast.reviewer).put(route, {"state": "cleared"}, format="json").json()["state"] == "cleared"
    assert check(project, run_jobs, PEARS)["kept_out"] == 0
    assert check(project, run_jobs, PEARS, OTHER)["kept_out"] == 1

    names = {row["name"]: row["id"] for row in rest(cast.admin).get(f"{API}benchmarks/").json()["results"]}
    assert list(names) == ["test.jsonl", "test.jsonl (2)"]
    assert rest(cast.admin).delete(f"{API}benchmarks/{names['test.jsonl (2)']}/").status_code == 204
    assert kept_out(project) == set()


@pytest.mark.parametrize("trained", [False, True])
def test_of_twins_across_splits_the_training_one_goes_unless_it_was_trained_on(project, run_jobs, trained):
    add(project, PEARS, "bench")
    twin = add(project, f"Think it over. {PEARS}")
    project.problems.filter(pk=twin.pk).update(trained_on=trained)
    assert check(project, run_jobs)["across_splits"] == 1
    assert kept_out(project) == {PEARS if trained else twin.statement}


def test_a_later_import_is_checked_before_anything_trains(project, cast, rest, run_jobs):
    assert decontamination.recheck(project) is None
    check(project, run_jobs, PEARS)
    decontamination.require_checked(project)
    decontamination.recheck(project)
    with pytest.raises(Conflict, match="may hold benchmark problems"):
        decontamination.require_checked(project)
    run_jobs()
    rest(cast.admin).post(f"{API}imports/", {"file": upload(PEARS, OTHER)}, format="multipart")
    assert [job.kind for job in run_jobs()] == ["import", "decontaminate"]
    assert kept_out(project) == {PEARS}


def test_a_benchmark_that_cannot_be_read_is_refused_until_its_field_is_named(project, cast, pages):
    client, form = pages(cast.admin), {"threshold": 0.9, "exact_only": "on"}
    assert "puzzle" in client.post(PAGE, form | {"file": upload(PEARS, field="puzzle")}).text
    assert not project.jobs.exists()
    assert (
        client.post(PAGE, form | {"file": upload(PEARS, field="puzzle"), "column": "puzzle"}).status_code
        == 302
    )
    assert project.benchmarks.get().problems.get().statement == PEARS


def test_a_match_is_decided_in_place(project, cast, pages, run_jobs):
    page = pages(cast.reviewer)
    for ending in ("Go.", "Now.", "Please."):
        add(project, f"{PEARS} {ending}")
    check(project, run_jobs, PEARS)
    route = f"/p/algebra/matches/{project.matches.first().pk}/"
    assert "Cleared" in page.post(route, {"state": "cleared"}, headers={"HX-Request": "true"}).text
    assert len(kept_out(project)) == 2
