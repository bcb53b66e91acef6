"""evaluate, audit and vote, as a user runs them."""

import json
import os
import random
from io import StringIO

import pytest

from annotator.management.commands import audit, evaluate, vote
from learning.types import MisstepError
from tests.programs import misstep
from tests.scripted import boxed, mock_server

REASON = "The second step adds two numbers wrongly. "


def finds_the_slip(prompt, seed):
    if "MUMBLE" in prompt:
        return boxed(None)
    if "boxed{True}" in prompt:
        return boxed("SLIP" not in prompt)
    return f"<think>Hm.</think>{REASON}{boxed(1)}" if "SLIP" in prompt else boxed(-1)


@pytest.fixture
def server():
    with mock_server(finds_the_slip) as running:
        yield running


@pytest.fixture
def call(server, tmp_path, monkeypatch):
    """Run a command on these rows, in a folder of its own, and return what it prints."""
    monkeypatch.chdir(tmp_path)

    def run(module, rows, *arguments):
        write("in.jsonl", rows)
        command = module.Command(stdout=(printed := StringIO()))
        model = [] if "--predictions" in arguments else ["--model", server.name, "--endpoint", server.url]
        options = command.create_parser("misstep", "x").parse_args(["in.jsonl", *model, *map(str, arguments)])
        command.handle(**vars(options))
        return json.loads(printed.getvalue()) if "--json" in arguments else printed.getvalue()

    return run


def write(path, rows):
    with open(path, "w") as file:  # noqa: PTH123
        file.writelines(json.dumps(row) + "\n" for row in rows)


def read(path):
    with open(path) as file:  # noqa: PTH123
        return [json.loads(line) for line in file]


def row(number, second="fine", **fields):
    return {"id": f"r{number}", "problem": f"Problem {number}", "steps": ["fine", second, "end"], **fields}


LABELLED = [row(0, label=-1), row(1, "SLIP", label=1), row(2, "SLIP", label=0), row(3, "MUMBLE", label=-1)]


def test_evaluate_needs_no_database_and_keeps_the_key_off_the_command_line(tmp_path):
    write(tmp_path / "in.jsonl", LABELLED)
    environment = os.environ | {"MISSTEP_HOME": str(tmp_path / "home"), "MISSTEP_API_KEY": "sk-1"}
    environment.pop("DJANGO_SETTINGS_MODULE", None)
    with mock_server(finds_the_slip, key="sk-1") as server:
        model = ["--model", server.name, "--endpoint", server.url]
        done = misstep("evaluate", tmp_path / "in.jsonl", *model, "--json", env=environment)
    report = json.loads(done.stdout)
    assert (report["processbench_f1"], report["approximate"]["accuracy"], report["unparsed"]) == (50, 75, 40)
    assert "20 samples" in done.stderr
    assert not (tmp_path / "home").exists()


def test_exhaustive_draws_the_papers_count_and_predicts_the_same(call, server):
    server.script = lambda prompt, seed: boxed(random.Random(seed).choice([-1, -1, 0, 1, None]))
    rows = [row(i, label=i % 2 - 1) for i in range(30)]
    call(evaluate, rows, "--out", "early.jsonl")
    early = server.samples
    assert "always correct" in call(evaluate, rows, "--out", "full.jsonl", "--exhaustive")
    assert early < server.samples - early == 240
    assert read("early.jsonl") == read("full.jsonl")


def test_evaluate_reports_with_and_without_references(call, server):
    server.script = lambda prompt, seed: boxed(0 if "Answer: 7" in prompt else -1)
    report = call(evaluate, [row(0, label=0, reference_answer="7")], "--reference", "both", "--json")
    assert (report["precise"]["accuracy"], report["with_reference"]["precise"]["accuracy"]) == (0, 100)


def test_the_recorded_processbench_verdicts_give_the_reference_figures(shared_data):
    folder = shared_data / "processbench"
    recorded = folder / "gsm8k_recorded_verdicts.jsonl"
    report = json.loads(
        misstep("evaluate", folder / "gsm8k.json", "--predictions", recorded, "--json").stdout
    )
    figures = [
        report[name][key] for name in ("precise", "approximate", "rough") for key in ("accuracy", "f1")
    ]
    assert figures == pytest.approx([91, 91.35, 95, 95, 98.25, 98.19], abs=0.005)
    assert report["processbench_f1"] == pytest.approx(90.7, abs=0.05)


@pytest.mark.parametrize(
    "recorded",
    [
        [
            {"id": f"set.r{i}", "prediction": one}
            for i, one in [(3, None), (2, "0"), (1, 1.0), (0, -1), (9, 0)]
        ],
        [{"output": text} for text in (boxed(-1), boxed(1), boxed(0), boxed(7))],
        [{"prediction": votes} for votes in ([0, -1, -1], [1], [0, 2], [99])],
    ],
)
def test_recorded_answers_match_by_id_or_in_order(call, recorded):
    write("theirs.jsonl", recorded)
    report = call(evaluate, LABELLED, "--predictions", "theirs.jsonl", "--json")
    assert (report["precise"]["accuracy"], report["unanswered"]) == (75, 1)


@pytest.mark.parametrize(
    ("recorded", "cause"),
    [
        ([{"id": "r0", "prediction": 1}], "no prediction for 3 solutions, first r1"),
        ([{"id": "r0", "guess": 1}], "Row 1 needs one of"),
        ([{"id": "r0", "prediction": True}], "Row 1: prediction is True"),
        ([{"prediction": 1}] * 5, "more rows"),
    ],
)
def test_recorded_answers_that_do_not_fit_are_refused(call, recorded, cause):
    write("theirs.jsonl", recorded)
    with pytest.raises(MisstepError, match=cause):
        call(evaluate, LABELLED, "--predictions", "theirs.jsonl")


@pytest.mark.parametrize(
    ("module", "rows", "arguments", "cause"),
    [
        (evaluate, [row(0, label=1), row(1)], [], r"\(r1\) has no label"),
        (evaluate, LABELLED, ["--reference", "with"], "No solution has a reference"),
        (audit, [row(0), {"steps": ["a"]}], ["--out", "out.jsonl"], "Row 2"),
        (audit, LABELLED, ["--out", "in.jsonl"], "overwrite"),
        (audit, LABELLED, ["--out", "missing/out.jsonl"], "Cannot write"),
        (vote, LABELLED, ["--out", "out.jsonl", "--plot", "plot.png"], "needs reference answers"),
    ],
)
def test_a_mistake_is_found_before_any_token_is_spent(call, server, tmp_path, module, rows, arguments, cause):
    with pytest.raises(MisstepError, match=cause):
        call(module, rows, *arguments)
    assert not server.requests
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


def test_an_audit_flags_with_step_and_reason_and_keeps_the_users_columns(call, server):
    rows = [row(0, own={"x": 1}), row(1, "SLIP"), row(2, "MUMBLE")]
    assert "Flagged 1 of 3" in call(audit, rows, "--out", "out.jsonl")
    findings = read("out.jsonl")
    assert [(one["id"], one["flagged"], one["status"], one["step"], one["samples"]) for one in findings] == [
        ("r0", False, "passed", None, 3),
        ("r1", True, "flagged", 1, 6),
        ("r2", False, "unverified", None, 8),
    ]
    assert findings[1]["reason"].startswith(REASON)
    assert read("out.cleaned.jsonl") == [rows[0], rows[2]]


def test_an_audit_can_summarize_chains_of_thought_first(call, server):
    summary = ["Start.", "SLIP", "So \\boxed{4}"]
    server.script = lambda prompt, seed: (
        "\n---\n".join(summary) if "RAMBLE" in prompt else finds_the_slip(prompt, seed)
    )
    rows = [{"problem": "2 + 3?", "response": "<think>RAMBLE on.</think>It is \\boxed{4}"}]
    with pytest.raises(MisstepError, match="--summarize"):
        call(audit, rows, "--out", "out.jsonl")
    call(audit, rows, "--out", "out.jsonl", "--summarize")
    assert [(one["id"], one["step"], one["summary"]) for one in read("out.jsonl")] == [("1", 1, summary)]


def test_an_audit_by_a_verifier_that_never_parses_writes_no_clean_bill(call, tmp_path):
    with pytest.raises(MisstepError, match="None of the verifier's outputs held a verdict"):
        call(audit, [row(0, "MUMBLE")], "--out", "out.jsonl")
    assert not list(tmp_path.glob("*.cleaned.jsonl"))


def test_a_capped_audit_resumes_without_paying_twice(call, server, tmp_path):
    rows, options = [row(i) for i in range(40)], ["--out", "out.jsonl", "--max-tokens", 5]
    with pytest.raises(MisstepError, match="token cap"):
        call(audit, rows, *options, "--token-cap", 200)
    assert 0 < 4 * server.samples <= 200
    call(audit, rows, *options, "--resume")
    assert (server.samples, len(read("out.jsonl"))) == (120, 40)
    assert not list(tmp_path.glob("*.journal*"))


def test_a_pilot_prints_an_estimate_and_stops(call, server, capsys):
    with pytest.raises(SystemExit, match="0"):
        call(evaluate, [row(i, label=-1) for i in range(100)], "--pilot")
    assert "up to 800 samples, or about 3,200" in capsys.readouterr().out
    assert len(server.requests) == 24


def candidates(problem, *responses, **fields):
    return [{"problem": problem, "response": response, **fields} for response in responses]


CANDIDATES = [
    *candidates("A", "SLIP a\n\n\\boxed{4}", "SLIP b\n\n\\boxed{4.0}", reference_answer="5"),
    *candidates("B", "SLIP\n\n\\boxed{1}", "SLIP c\n\n\\boxed{1}", reference_answer="2"),
    *candidates(
        "A ", "<think>SLIP, mended.</think>Fine.\n\n\\boxed{5}", "<think>Cut off", reference_answer="5"
    ),
]


@pytest.mark.parametrize("kind", ["opv", "mirror"])
def test_a_vote_overrules_a_wrong_majority_and_can_abstain(call, kind):
    report = call(vote, CANDIDATES, "--out", "out.jsonl", "--kind", kind, "--json")
    assert [(one["problem"], one["answer"]) for one in read("out.jsonl")] == [("A", "5"), ("B", "1")]
    assert (report["accuracy"], report["methods"]["majority"], report["honesty"]) == (50, 0, 0)
    assert (report["pass_at_1"], report["pass_at_n"]) == (12.5, 50)
    assert report["samples"] < report["exhaustive_samples"] / 2

    assert "honesty 50.0" in call(
        vote, CANDIDATES, "--out", "out.jsonl", "--kind", kind, "--abstain-below", 0.2
    )
    assert [one["answer"] for one in read("out.jsonl")] == ["5", None]


def test_a_vote_plots_accuracy_against_n_and_m(call, tmp_path):
    report = call(vote, CANDIDATES, "--out", "out.jsonl", "--samples", 6, "--plot", "plot.svg", "--json")
    by_n, by_m = report["curves"]["solutions"], report["curves"]["checks"]
    assert ([point["count"] for point in by_n], [point["count"] for point in by_m]) == (
        [1, 2, 4],
        [1, 2, 4, 6],
    )
    assert by_n[0]["verifier"] < by_n[-1]["verifier"] == by_m[-1]["verifier"] == report["accuracy"]
    assert "Best of N" in (tmp_path / "plot.svg").read_text()
