"""The whole loop through pages, on PostgreSQL, real workers and a tiny real model. The experts are simulated."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from annotator.models.verifications import VerificationBatch
from learning.practice.task import DIGITS, check, generate
from learning.types import CORRECT, Solution
from tests.programs import site
from tests.tiny import BRIEF, tiny_verifier

BUDGET = 10


def write_pool(path):
    """100 synthetic solutions to label, and 60 with their generator's labels for validation."""
    worked = generate(DIGITS, 160, seed=1)
    rows = [one.record(f"synthetic-{number}") | {"split": "validation"} for number, one in enumerate(worked)]
    for row in rows[:100]:
        row.update(split="train", label=None, explanation="")
    path.write_text("\n".join(map(json.dumps, rows)))
    return {f"synthetic-{number}": one.label for number, one in enumerate(worked)}


def label_next(tab):
    case = tab.locator("#case[data-ready]")
    held = case.get_attribute("data-assignment")
    steps = tuple(text.strip() for text in case.locator(".step .source").all_text_contents())
    assert case.locator(".step .katex").count() >= len(steps)
    index, explanation = check(DIGITS, Solution("", steps))
    tab.keyboard.type("c" if index == CORRECT else f"{index}x")
    tab.keyboard.insert_text(explanation)
    tab.keyboard.press("Enter")
    expect(tab.locator(f'#case[data-assignment="{held}"]')).to_have_count(0)


def read_weights(verifier):
    from safetensors.numpy import load_file

    return load_file(Path(verifier.spec().model.name, "model.safetensors"))


@pytest.mark.timeout(600)
@pytest.mark.django_db(transaction=True)
def test_import_launch_label_train_refresh_and_export(project, cast, open_tab, rest, tmp_path):
    truth = write_pool(tmp_path / "pool.jsonl")
    start = tiny_verifier()
    api = rest(cast.admin)
    api.patch("/api/v1/projects/algebra/", {"round_settings": {"training": {"preset": "practice"} | BRIEF}})

    with site() as (_, url):
        home = f"{url}/p/algebra/"
        admin = open_tab(home + "imports/", cast.root)
        admin.set_input_files("[type=file]", tmp_path / "pool.jsonl")
        admin.get_by_role("button", name="Upload and preview").click()
        admin.get_by_role("button", name="Import", exact=True).click()
        expect(admin.locator("#job[data-state=succeeded]")).to_be_visible()

        admin.goto(home + "new-verifier/")
        fields = {"name": "start", "model": start.model.name, "prompt": start.prompt}
        for name, value in (fields | {"max_tokens": start.sampling.max_tokens}).items():
            admin.fill(f"form [name={name}]", str(value))
        admin.get_by_role("button", name="Register").click()

        admin.goto(home + "rounds/launch/")
        admin.fill("[name=budget]", str(BUDGET))
        admin.get_by_role("button", name="Launch", exact=True).click()
        expect(admin.locator("#round[data-state=annotating]")).to_be_visible(timeout=180_000)

        for expert in (cast.ann, cast.bob, cast.cy):
            tab = open_tab(home + "work/", expert)
            for _ in range(BUDGET):
                label_next(tab)
            expect(tab.locator("#empty")).to_be_visible()
            tab.close()
        expect(admin.locator("#round[data-state=done], #round .badge.failed").first).to_be_visible(
            timeout=400_000
        )

    round = project.rounds.get()
    assert round.state == "done", list(round.job.lines.values_list("text", flat=True))[-5:]
    assert sorted(round.cases.values_list("reason", flat=True)) == ["confident"] * 2 + ["uncertain"] * 8
    before, after = read_weights(round.verifier), read_weights(round.trained)
    assert before.keys() == after.keys() and any((before[name] != after[name]).any() for name in before)
    assert (round.trained.provenance["rft"]["steps"], round.trained.provenance["dapo"]["steps"]) == (4, 2)

    project.refresh_from_db()
    assert project.current_verifier == (
        round.trained if round.report["evaluating"]["promoted"] else round.verifier
    )
    assert project.current_verifier.pool_scores.filter(solution__cases=None).count() == 100 - BUDGET
    assert VerificationBatch.objects.filter(verifier=project.current_verifier).exists()

    exported = map(json.loads, api.get("/api/v1/projects/algebra/labels.jsonl").getvalue().splitlines())
    agreed = [row for row in exported if row["label_source"] == "agreed"]
    assert len(agreed) == BUDGET
    assert all(row["label"] == truth[row["id"]] and len(row["annotations"]) == 3 for row in agreed)
