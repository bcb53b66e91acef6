import json

import pytest
from django.core.management import load_command_class

from annotator.domain.verifiers.verifiers import register_verifier
from tests.factories import add_solutions
from tests.site.scripted_models import scripted_model


def answer(prompt, seed):
    if "# Notes" in prompt:
        return f"Add.\n---\n{prompt.split('Hmm. ')[1][:9]}"
    if "Critique the solution" in prompt:
        return f"I have checked the sum. \\boxed{{{'boxed{5}' in prompt}}}"
    return f"<think>Hmm. \\boxed{{{5 + seed % 2}}}</think>\\boxed{{{5 + seed % 2}}}"


@pytest.fixture
def command(command):
    """The same, giving the JSON that was printed."""
    return lambda *arguments: json.loads(command(*arguments).out or "null")


def test_the_commands_lead_from_problems_to_critiques_and_a_promotion(project, command, tmp_path):
    for split in ("train", "validation"):
        add_solutions(project, 2, split, steps=(), reference_answer="5")
    benchmark, out = tmp_path / "test.csv", tmp_path / "critiques.jsonl"
    benchmark.write_text(f"question\n{project.problems.order_by('pk').first().statement}\n")
    assert command("decontaminate", benchmark, "--exact-only")["kept_out"] == 1
    with scripted_model(project, answer) as server:
        assert command("sample", "--model=writer", "--samples=2")["drawn"] == 6
        assert command("summarize", "--model=writer", "--split=train")["summarized"] == 2
        found = command("mirror", "synthesize", "--model=writer")
        command("mirror", "export", found["set"], "--out", out)
        assert len(out.read_text().splitlines()) == found["kept"] == 2
        register_verifier(server.row, "first", kind="mirror")
        assessed = command("mirror", "assess", "first", "--checks=1")
    assert command("mirror", "promote", assessed["assessment"])["on_wrong"] == 1


def test_training_settings_are_not_taken_for_django_s_own():
    parser = load_command_class("annotator", "mirror").create_parser("misstep", "mirror")
    options = parser.parse_args(
        ["solver", "--project=p", "--model=m", "--name=n", '--with={"preset": "small"}']
    )
    assert (options.settings, options.training) == (None, {"preset": "small"})
