import json

import pytest
from msgspec.structs import replace

from annotator.management.commands import simulate
from learning.practice.task import DIGITS, generate
from learning.prompts import render_prompt
from learning.records import Record
from learning.simulation.curves import find_crossing, summarize
from learning.simulation.experiments import split_records
from learning.simulation.experts import label_case
from learning.simulation.rounds import Point
from learning.types import MisstepError
from tests.tiny import tiny_verifier

RECORD = Record(problem="P", steps=("a", "b", "c", "d"), label=2, explanation="Why.")


def test_experts_err_at_the_rate_that_is_set_and_agreement_absorbs_most_of_it():
    assert {label_case(key, RECORD, 0, seed=0).label for key in range(50)} == {2}
    cases = [label_case(key, RECORD, 0.2, seed=0) for key in range(1000)]
    wrong = [case for case in cases if case.label != 2]

    assert 10 < len(wrong) < 150 < sum(case.ambiguous for case in cases)
    assert not any(case.explanation for case in wrong)


def test_the_saving_is_read_off_the_mean_curves():
    def points(*f1):
        return [Point(100 * number, value) for number, value in enumerate(f1)]

    _, active = summarize(
        {"random": [points(0, 40, 50), points(0, 40, 70)], "active": [points(0, 70), points(0, 90)]}
    )

    assert (active.labels_to_match, round(active.saving, 2)) == (75, 2.67)
    assert find_crossing([0, 100], [10, 20], 30) is None


def test_a_problem_that_one_row_holds_out_is_in_no_pool():
    rows = [
        replace(RECORD, problem="A  b", split="bench"),
        replace(RECORD, problem="A b", split="train", label=-1),
    ]
    pool, held_out = split_records([*rows, replace(RECORD, split="train")])

    assert (held_out, [record.problem for record in pool]) == (rows, ["P"])
    with pytest.raises(MisstepError, match="both correct and faulty"):
        split_records(rows[:1])


def test_a_users_file_and_model_are_simulated_and_a_rerun_trains_only_new_rounds(tmp_path, monkeypatch):
    worked, verifier, runs = generate(DIGITS, 80, seed=0), tiny_verifier(), []
    rows = [one.record(str(i)) | {"split": "bench" if i < 20 else "train"} for i, one in enumerate(worked)]
    (tmp_path / "mine.json").write_text(json.dumps(rows))
    (tmp_path / "prompt.txt").write_text(verifier.prompt)
    train = simulate._train
    monkeypatch.setattr(simulate, "_train", lambda run: runs.append(run) or train(run))

    def run(*more):
        options = f"{tmp_path}/mine.json --out {tmp_path}/out --model {verifier.model.name} --max-tokens 20"
        options += f" --prompt {tmp_path}/prompt.txt --preset practice --seeds 1 --budget 10 --rounds 1"
        options += " --set supervised.steps=2 --set dapo.steps=2 --strategy uncertainty"
        simulate.Command().run_from_argv(["misstep", "simulate", *options.split(), *more])
        return json.loads((tmp_path / "out" / "curves.json").read_text())

    first = run("--strategy", "random dapo.steps=0")
    assert [type(one).__name__ for one in runs] == ["SupervisedRun", "ReinforcedRun", "SupervisedRun"]
    second = run("--strategy", "random dapo.steps=0 rounds=2")

    assert len(runs) == 4 and second[0] == first[0] and second[1]["labels"] == [0, 10, 20]
    assert (tmp_path / "out" / "curves.png").read_bytes().startswith(b"\x89PNG")
    held_out = {render_prompt(verifier, one.solution)[0]["content"] for one in worked[:20]}
    trained = [row for one in runs for row in getattr(one, "examples", None) or one.questions]
    assert trained and held_out.isdisjoint(row.messages[0]["content"] for row in trained)
    with pytest.raises(MisstepError, match="“greedy” is not valid"):
        run("--strategy", "greedy")
