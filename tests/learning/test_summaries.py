import pytest

from learning.summaries import FAULTS, Trace, read_steps, summarize
from learning.types import Completion
from tests.scripted import ScriptedEngine

TRACE = Trace("What is 2 + 3 + 4?", "Hmm, 2 + 3 = 5. Then 9.", "9")
GOOD = "2 + 3 = 5.\n---\n5 + 4 = \\boxed{9.0}."


def run(script, trace=TRACE):
    engine = ScriptedEngine(script)
    [(_, summary)] = summarize(engine, [(0, trace)])
    return summary, [request.messages[0]["content"] for request in engine.requests]


def test_a_good_summary_takes_one_attempt():
    summary, prompts = run(lambda prompt, seed: GOOD)
    assert (summary.steps, summary.fault, summary.attempts) == (
        ("2 + 3 = 5.", "5 + 4 = \\boxed{9.0}."),
        None,
        1,
    )
    assert TRACE.reasoning in prompts[0]


@pytest.mark.parametrize(
    ("output", "fault"),
    [
        ("All in one, \\boxed{9}.", "too_few"),
        ("<think>a\n---\n\\boxed{9}", "too_few"),
        ("\n---\n".join([*map(str, range(40)), "\\boxed{9}"]), "too_many"),
        ("a\n---\na\n---\n\\boxed{9}", "repeated"),
        ("\\[ 2 + 3\n---\n+ 4 \\] \\boxed{9}", "split"),
        ("\\boxed{9}\n---\nSo it goes.", "no_answer"),
        ("a\n---\n\\boxed{10}", "changed"),
        ("a\n---\n\\boxed{nine or so}", "changed"),
        (Completion(GOOD, "truncated", 9), "truncated"),
    ],
)
def test_a_summary_that_keeps_failing_is_set_aside_with_its_fault(output, fault):
    summary, prompts = run(lambda prompt, seed: output)
    assert (summary.steps, summary.fault, summary.attempts, len(prompts)) == ((), fault, 3, 3)


def test_a_retry_is_told_the_fault_but_not_the_answer():
    trace = Trace("A problem.", "Some thought.", "1234")
    summary, prompts = run(
        lambda prompt, seed: f"a\n---\n\\boxed{{{1234 if 'rejected' in prompt else 1}}}", trace
    )
    assert (summary.fault, summary.attempts) == (None, 2)
    assert FAULTS["changed"] in prompts[1]
    assert "1234" not in prompts[1]


def test_what_no_retry_could_mend_is_not_retried():
    summary, prompts = run(lambda prompt, seed: Completion("", "too_long", 0))
    assert (summary.fault, len(prompts)) == ("too_long", 1)
    summary, prompts = run(lambda prompt, seed: GOOD, Trace("p", "Hmm", None, finished=False))
    assert (summary.fault, prompts) == ("unfinished", [])


def test_a_proof_needs_no_final_answer():
    summary, _ = run(
        lambda prompt, seed: "Suppose not.\n---\nA contradiction.", Trace("Prove it.", "Hmm", None)
    )
    assert len(summary.steps) == 2


def test_thinking_fences_empty_steps_and_the_model_s_own_numbers_are_dropped():
    steps = "Step 1: Add.\r\n---\r\n**Step 2:** Halve.\n---\n**Step 3: Check** it."
    text = f"<think>x\n---\ny</think>```\n---\n{steps}\n---\n```"
    assert read_steps(text) == ("Add.", "Halve.", "**Check** it.")


def test_a_step_keeps_its_leading_number_and_its_table():
    text = "12. is the total\n---\n| a |\n|---|\n| 1 |\n---\nStep 2.5 cm further"
    assert read_steps(text) == ("12. is the total", "| a |\n|---|\n| 1 |", "Step 2.5 cm further")
