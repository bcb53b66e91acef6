import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learning.answers import compare_answers, extract_answer, grade_solution, group_answers


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (r"So $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        (r"First \boxed{1}. No, it is \boxed{2}", "2"),
        (r"The roots are $\boxed{1}$ and $\boxed{-2}$.", "1, -2"),
        (r"\[\boxed{3}\] \[\boxed{3}\]", "3"),
        (r"\boxed{\boxed{3}}", "3"),
        (r"\boxed{\{1, 2\}}", r"\{1, 2\}"),
        (r"$\boxed 9$", "9"),
        ("9 * 2 = 18\n#### 18", "18"),
        ("#### 1,000\r\n", "1,000"),
        ("#### 2. Add them\nWe add.", None),
        ("So 88 are left. The answer is 88.", "88"),
        ("The final answer is $2.5$. I hope it is correct.", "2.5"),
        ("The answer is about 51 (rounded down).", "51"),
        ("**Answer:** 42", "42"),
        ("The answer is $18.", "$18"),
        (r"maybe \boxed{1}</think>The answer is 3.", "3"),
        (r"<think>maybe \boxed{1}", None),
        (r"\boxed{1}, or rather \boxed{\frac{1}{", None),
        (r"\boxed{}", None),
        ("We add 3 and 4.", None),
    ],
)
def test_the_final_answer_is_found(text, answer):
    assert extract_answer(text) == answer


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        ("025", "25"),
        ("27.0", "27"),
        ("1,000", "1000"),
        (r"10,\!080", "10080"),
        (r"1{,}000", "10^3"),
        (r"\$18.90", "18.9"),
        ("−3", "-3"),
        (r"\dfrac{-1}{4027}", r"-\frac{1} { 4027}"),
        (r"\frac34", "0.75"),
        (r"1\frac{4}{5}", "9/5"),
        ("0.333333", "1/3"),
        ("1.414214", r"\sqrt2"),
        (r"50\%", "0.5"),
        (r"50\%", "50"),
        (r"90^\circ", "90"),
        (r"15\mbox{ cm}^2", "15"),
        ("18 eggs", "18"),
        ("x = 5", "5"),
        ("52_8", "52_{8}"),
        (r"\text{(B)}", "B"),
        (r"\text{East}", "east"),
        (r"4:30 \text{ p.m.}", r"\text{4:30 p.m.}"),
        (r"\sqrt{2}", r"\sqrt{2}"),
        (r"\sqrt{8}", r"2\sqrt2"),
        (r"\sqrt{3+2\sqrt2}", r"1+\sqrt2"),
        (r"\frac{1}{\sqrt3}", r"\frac{\sqrt3}{3}"),
        ("(x+1)^2", "x^2+2x+1"),
        ("1, -2", "-2,1"),
        ("(1.5, -13)", r"\left( \frac{3}{2}, -13 \right)"),
        (r"x \in [-2,7]", "[-2, 7]"),
        (r"\begin{pmatrix} 0.2 \\ 1 \end{pmatrix}", r"\begin{pmatrix} 1/5 \\ 1 \end{pmatrix}"),
    ],
)
def test_other_forms_of_an_answer_are_equal(answer, reference):
    assert compare_answers(answer, reference, deadline=60) == "equal"


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        ("6.18", "6.17"),
        ("0.33", "1/3"),
        ("0.0000001", "0.0000002"),
        ("3.14", r"\pi"),
        ("12345678901234567890", "12345678901234567891"),
        ("1/3^{40}", "1/3^{41}"),
        (r"\frac{\sqrt2}{2^{2007}}", r"\frac{\sqrt2}{2^{2008}}"),
        (r"(1, \frac{1}{3^{40}})", r"(1, \frac{1}{3^{41}})"),
        ("2^{100}+1", "2^{100}"),
        ("1 1/2", "11/2"),
        ("(1,2)", "(2,1)"),
        ("(3,4]", "[3,4]"),
        ("2k", "2"),
        (r"2\pi", "2"),
        ("A", "C"),
        ("east", "west"),
        ("0", "5x - 7y + 4 = 0"),
    ],
)
def test_close_answers_are_different(answer, reference):
    assert compare_answers(answer, reference, deadline=60) == "different"


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        ("", "5"),
        ("five", "5"),
        ("5 million", "5"),
        (r"5 \text{ million}", "5"),
        (r"5 \text{ cm}", r"5 \text{ m}"),
        (r"90^\circ", r"\frac{\pi}{2}"),
        ("east", "seat"),
        ("that she has 5 left", "5"),
        (r"\frac{1}{", "1"),
        ("1" * 5000, "1"),
    ],
)
def test_what_cannot_be_told_is_unknown(answer, reference):
    assert compare_answers(answer, reference, deadline=60) == "unknown"


def test_a_comparison_past_its_deadline_is_unknown_and_the_next_one_works():
    assert compare_answers("9^{9^{9^{9}}}", "9^{9^{9^{8}}}", deadline=0.2) == "unknown"
    assert compare_answers(r"\sqrt{12}", r"2\sqrt3", deadline=60) == "equal"


def test_threads_each_get_their_own_result():
    def compare(n):
        return compare_answers(rf"\sqrt{{{n * n}}}", str(n + n % 2), deadline=60)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(compare, range(2, 22))) == ["equal", "different"] * 10


def test_plain_numbers_need_no_algebra():
    program = (
        "import subprocess, sys; from learning.answers import compare_answers; subprocess.Popen = None;"
        "print(compare_answers('1,000.0', '2000/2'), 'sympy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["equal", "False"]


def test_a_solution_with_no_answer_or_no_reference_has_no_grade():
    assert [grade_solution(r"\boxed{4}", reference) for reference in ("4", "5", "")] == [True, False, None]
    assert grade_solution("I give up.", "4") is None


def test_equal_answers_share_a_group():
    assert group_answers(["0.5", "2", None, r"\frac12", "2.0", "two"]) == [0, 1, None, 0, 1, 5]


@settings(derandomize=True, deadline=None)
@given(st.fractions(max_denominator=10**6), st.fractions(max_denominator=10**6))
def test_fractions_are_equal_only_when_their_values_are(one, other):
    boxed = rf"So \boxed{{\dfrac{{{one.numerator * 3}}}{{{one.denominator * 3}}}}}."
    assert grade_solution(boxed, str(one)) is True
    assert grade_solution(boxed, str(other)) is (one == other)


def test_grading_departs_from_the_recorded_scores_only_where_they_are_wrong(shared_data):
    rows = map(json.loads, (shared_data / "voting/qwen_math_100x8.jsonl").read_text().splitlines())
    departures = {
        (extract_answer(text), row["answer"], score)
        for row in rows
        for text, score in zip(row["response"], row["score"], strict=True)
        if grade_solution(text, row["answer"]) is not score
    }
    assert departures == {(r"4:30 \text{ p.m.}", r"\text{4:30 p.m.}", False), ("10000", "10{,}000", False)}
