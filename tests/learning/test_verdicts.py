import pytest

from learning.prompts import check_template, render_prompt
from learning.types import CORRECT, Completion, MisstepError, Model, Solution, Verifier
from learning.verdicts import WRONG, parse_verdict, read_verification


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (r"\boxed{2}", 2),
        (r"\boxed{\text{2}}", 2),
        (r"\boxed{Step 2}", 2),
        (r"\boxed{\text{Step } 2}", 2),
        (r"\boxed{\textbf{Step 2}}.", 2),
        (r"\box{STEP2}", 2),
        (r"\box{STEP-1}", -1),
        ("\\boxed{−1}", -1),
        (r"$\boxed { - 1 }$", -1),
        (r"maybe \boxed{1}</think>\boxed{3}", 3),
        (r"The answer \boxed{\frac{1}{2}} is wrong from \boxed{0}", 0),
        (r"\boxed{2} … \boxed{42}", None),
        (r"They answer \boxed{3}. My verdict is \boxed{none}", None),
        (r"<think>\boxed{1}</think> I cannot tell.", None),
        (r"<think>perhaps \boxed{1}", None),
        (r"\boxed{5}", None),
        (r"\boxed{-2}", None),
        (r"\boxed{1, 2}", None),
        (r"\boxed{1.5}", None),
        (r"\boxed{2", None),
        (r"\boxed{True}", None),
        ("", None),
    ],
)
def test_the_last_box_after_the_reasoning_is_the_verdict(text, verdict):
    assert parse_verdict(text, steps=5) == verdict


@pytest.mark.parametrize(
    ("text", "verdict"),
    [(r"\boxed{True}", CORRECT), (r"\boxed{\text{false}}", WRONG), (r"\boxed{True} \boxed{1}", None)],
)
def test_a_mirror_verdict_is_true_or_false(text, verdict):
    assert parse_verdict(text, 5, "mirror") == verdict


@pytest.mark.parametrize(
    ("finish", "text", "outcome", "verdict"),
    [
        ("stop", r"\boxed{1}", "parsed", 1),
        ("stop", "Step 1", "unparsed", None),
        ("truncated", r"I guess \boxed{1}, but", "truncated", None),
        ("too_long", "", "too_long", None),
    ],
)
def test_only_a_finished_and_parsed_output_is_a_vote(finish, text, outcome, verdict):
    verification = read_verification(Completion(text, finish, 3), 0, 5)
    assert (verification.outcome, verification.verdict) == (outcome, verdict)


SOLUTION = Solution("What is {{steps}}?", ("a", "b"), "SECRET-ANSWER", "SECRET-WORKING")


@pytest.mark.parametrize("kind", ["opv", "mirror"])
@pytest.mark.parametrize("with_reference", [False, True])
def test_the_reference_is_shown_only_when_asked_for(kind, with_reference):
    check_template("", kind, with_reference)
    (message,) = render_prompt(Verifier(Model("m"), kind, with_reference=with_reference), SOLUTION)
    assert message["content"].count("SECRET") == 2 * with_reference


def test_steps_count_from_zero_and_users_text_is_never_a_placeholder():
    (message,) = render_prompt(
        Verifier(Model("m"), prompt=r"{{problem}} \frac{{a}}{b} {{ steps }}"), SOLUTION
    )
    steps = "<step 0>\na\n</step 0>\n\n<step 1>\nb\n</step 1>"
    assert message["content"] == r"What is {{steps}}? \frac{{a}}{b} " + steps


@pytest.mark.parametrize(
    ("template", "cause"),
    [("{{problem}}", "no steps"), ("{{steps}} {{answr}}", "answr"), ("{{steps}}", "reference")],
)
def test_a_template_that_would_hide_something_is_refused(template, cause):
    with pytest.raises(MisstepError, match=cause):
        check_template(template, with_reference=True)
