import pytest
from hypothesis import given
from hypothesis import strategies as st

from learning.records import (
    BadRow,
    FileError,
    Mapping,
    NeedsMapping,
    Reading,
    choose_split,
    find_reasoning,
    hash_problem,
    hash_solution,
    parse_mapping,
    split_response,
    split_steps,
)
from tests.learning.files import ROWS, as_table, read, save

STEPS = ["First.", "Second.", "Third."]
THOUGHT = "<think>\nHmm.\n</think>\n\nIt is 4."


def labelled(*labels):
    return [{"problem": f"p{n}", "steps": STEPS, "label": label} for n, label in enumerate(labels)]


def turn(role, content, **more):
    return {"role": role, "content": content, **more}


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": "2+2?", "response": THOUGHT},
        {"Question": "2+2?", "Model Output": THOUGHT},
        {"problem": "2+2?", "reasoning_content": "Hmm.", "output": "It is 4."},
        {"problem": "2+2?", "solution": THOUGHT, "model": "r1"},
        {"prompt": [turn("user", "2+2?")], "completion": [turn("assistant", THOUGHT)]},
        {"messages": [turn("system", "Be brief."), turn("user", "2+2?"), turn("assistant", THOUGHT)]},
        {"messages": [turn("user", [{"text": "2+2?"}]), turn("assistant", "It is 4.", reasoning="Hmm.")]},
        {"conversations": [{"from": "human", "value": "2+2?"}, {"from": "gpt", "value": THOUGHT}]},
    ],
)
def test_the_common_shapes_of_a_trace_need_no_options(tmp_path, row):
    for content in ([row], as_table([row])):
        [record] = read(tmp_path, content)
        assert (record.problem, record.response, record.steps) == ("2+2?", THOUGHT, ())


def test_a_list_of_generations_gives_a_record_each_with_its_own_grade(tmp_path):
    row = {"uuid": "u", "problem": "p", "solution": "By hand.", "answer": 4, "source": "amc"}
    row |= {"generations": [THOUGHT, "<think>Hm"], "correctness_math_verify": [True, False]}
    right, wrong = read(tmp_path, [row | {"messages": [turn("user", "p"), turn("assistant", THOUGHT)]}])
    assert (right.id, right.final_answer_correct, wrong.id, wrong.final_answer_correct) == (
        "u/0",
        True,
        "u/1",
        False,
    )
    assert (wrong.reference_solution, wrong.reference_answer, wrong.subset) == ("By hand.", "4", "amc")
    with pytest.raises(FileError, match="2 responses but 1 values of final_answer_correct"):
        read(tmp_path, [row | {"correctness_math_verify": [True]}])


@pytest.mark.parametrize(
    ("row", "working"),
    [
        ({"question": "p", "answer": "2 + 2\n#### 4"}, "2 + 2\n#### 4"),
        ({"problem": "p", "solution": "2 + 2", "answer": "4"}, "2 + 2"),
        ({"question": "p", "final_answer": ["4"]}, ""),
        ({"prompt": [turn("user", "p")], "reward_model": {"ground_truth": "4"}, "source": {"a": 1}}, ""),
    ],
)
def test_a_problem_may_come_alone_with_its_reference(tmp_path, row, working):
    [record] = read(tmp_path, [row])
    assert (record.problem, record.reference_answer, record.reference_solution) == ("p", "4", working)
    assert not record.steps and not record.response


def rated(text, rating, chosen=0):
    return {"completions": [{"text": text, "rating": rating}], "chosen_completion": chosen}


@pytest.mark.parametrize(
    ("written", "ratings", "ending", "steps", "label"),
    [
        (STEPS, [rated("First.", 0), rated("Second.", -1, None)], "found_error", STEPS, 1),
        (STEPS, [rated(step, 1) for step in STEPS], "solution", STEPS, -1),
        (STEPS, [rated("First.", 1)], "give_up", STEPS, None),
        (
            None,
            [rated("Bad.", -1, None) | {"human_completion": {"text": "Mended."}}],
            "solution",
            ["Mended."],
            -1,
        ),
        (None, [rated("First.", 1), rated("Bad.", -1, None)], "give_up", ["First.", "Bad."], 1),
    ],
)
def test_in_prm800k_minus_one_rates_a_bad_step(tmp_path, written, ratings, ending, steps, label):
    question = {"problem": "p", "pre_generated_steps": written}
    [record] = read(tmp_path, [{"question": question, "label": {"steps": ratings, "finish_reason": ending}}])
    assert (list(record.steps), record.label) == (steps, label)


def test_stepwise_supervision_gives_its_first_false_step(tmp_path):
    rows = [
        {"prompt": "p", "completions": STEPS, "labels": truths}
        for truths in ([True, False, True], [True] * 3)
    ]
    assert [record.label for record in read(tmp_path, rows)] == [1, -1]


def test_a_label_beside_a_rollout_is_its_reference_answer(tmp_path):
    rows = [{"prompt": "p", "response": "One.\n\nTwo.\n\nThree.", "label": answer} for answer in ("2", "42")]
    assert [(record.label, record.reference_answer) for record in read(tmp_path, rows)] == [
        (None, "2"),
        (None, "42"),
    ]


@pytest.mark.parametrize("label", [0, 1, "2", "-1", "Step 2", "wrong", True])
def test_a_label_that_may_be_an_answer_a_grade_or_an_index_is_asked_about(tmp_path, label):
    row = {"problem": "p", "response": "One.\n\nTwo.\n\nThree."}
    with pytest.raises(NeedsMapping, match=r"Row 1: .*Map reference_answer or final_answer_correct"):
        read(tmp_path, [row | {"label": label}, row | {"label": "N/A"}])


@pytest.mark.parametrize(
    ("labels", "doubt"),
    [
        ([1, 3, -1], "may count from 1"),
        ([0, 1, 3], "may count from 1"),
        ([1, 2] * 5, "No label is 0 or -1"),
        (["42", "2", "1/2", "17"], "If they are answers"),
    ],
)
def test_labels_that_may_not_count_from_0_stop_the_file_even_where_bad_rows_are_skipped(
    tmp_path, labels, doubt
):
    with pytest.raises(NeedsMapping, match=doubt):
        list(Reading(save(tmp_path, labelled(*labels))))
    assert len(list(Reading(save(tmp_path, labelled(*labels)), labelled=False))) == len(labels)


def test_one_label_out_of_range_among_sound_ones_is_only_a_bad_row(tmp_path):
    *_, bad = Reading(save(tmp_path, labelled(-1, 0, 3)))
    assert str(bad) == "Row 3: label is 3, but the steps count from 0 to 2, and -1 means correct."


@pytest.mark.parametrize(
    ("labels", "mapping", "expected"),
    [
        ([1, 3, -1], {"first_step": 1}, [0, 2, -1]),
        ([1, 3, 0], {"first_step": 1, "no_error": 0}, [0, 2, -1]),
        (["Step 2", "N/A", None], {"first_step": 1, "no_error": ""}, [1, -1, -1]),
        ([1, 2] * 5, {"first_step": 0}, [1, 2] * 5),
        ([0, "Correct", None], {"no_error": "correct"}, [0, -1, None]),
    ],
)
def test_a_mapping_says_how_labels_count(tmp_path, labels, mapping, expected):
    assert [record.label for record in read(tmp_path, labelled(*labels), **mapping)] == expected


def test_an_unknown_shape_asks_for_a_mapping_and_takes_nested_columns(tmp_path):
    rows = [{"task": {"text": "p"}, "attempt": "One.|Two.", "marks": [{"at": 2}]}]
    with pytest.raises(NeedsMapping, match=r"one of: task, task\.text, attempt, marks"):
        read(tmp_path, rows)
    with pytest.raises(NeedsMapping, match="“attempt” may hold solutions"):
        read(tmp_path, rows, problem="task.text")
    with pytest.raises(NeedsMapping, match="gives steps as “atempt”"):
        read(tmp_path, rows, problem="task.text", steps="atempt")
    assert read(tmp_path, rows, problem="task.text", steps="")[0].steps == ()
    [record] = read(
        tmp_path, rows, problem="task.text", steps="attempt", separator="|", label="marks.0.at", first_step=1
    )
    assert (record.steps, record.label) == (("One.", "Two."), 1)


def test_a_mapping_comes_as_json_or_as_pairs_and_a_wrong_one_is_named():
    assert parse_mapping('{"steps": "a"}', ["first_step=1", "label="]) == Mapping(
        steps="a", first_step=1, label=""
    )
    for given_json, pairs in [
        ('{"step": "a"}', []),
        ("[]", []),
        ("{", []),
        ("", ["steps"]),
        ("", ["first_step=2"]),
    ]:
        with pytest.raises(NeedsMapping):
            parse_mapping(given_json, pairs)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"steps": STEPS}, "problem is missing"),
        ({"problem": "p"}, "steps and response are both missing"),
        ({"problem": "p", "steps": []}, "steps and response are both missing"),
        ({"problem": "p", "steps": "One."}, "other rows have a list"),
        ({"problem": "p", "steps": ["a", None]}, "step 1 is null"),
        ({"problem": "p", "steps": [{"text": "a"}]}, "a step is an object"),
        ({"problem": {"a": 1}, "steps": STEPS}, "problem is an object"),
        ({"problem": "p", "steps": STEPS, "label": 1.5}, "not a step's index"),
        ({"problem": "p", "steps": STEPS, "label": True}, "not a step's index"),
        ({"problem": "p", "steps": STEPS, "label": -2}, "count from 0 to 2"),
        ({"problem": "p", "steps": STEPS, "final_answer_correct": "maybe"}, "not true or false"),
        ({"problem": "p", "steps": STEPS, "split": "holdout"}, "not train, validation or bench"),
        ({"problem": "p", "steps": STEPS, "id": "i" * 201}, "id has 201 characters"),
        ({"problem": "p", "response": THOUGHT, "label": -1}, "no steps for it to count"),
        ({"messages": [turn("user", "a"), turn("assistant", "b"), turn("user", "c")]}, "2 turns"),
        ({"question": {}, "label": {"steps": [{}]}}, "looks like PRM800K"),
    ],
)
def test_a_bad_row_has_its_number_and_cause(tmp_path, row, cause):
    *good, bad = Reading(save(tmp_path, [*(each | {"split": "train"} for each in ROWS), row]))
    assert len(good) == 2 and isinstance(bad, BadRow)
    assert bad.row == 3 and cause in bad.cause


def test_a_field_that_first_appears_late_in_a_file_is_read(tmp_path):
    rows = [{"problem": "p", "steps": STEPS}] * 300 + [{"problem": "p", "steps": STEPS, "label": 0}]
    assert read(tmp_path, rows)[-1].label == 0


@pytest.mark.parametrize(
    ("response", "reasoning", "closing", "finished"),
    [
        ("<think>Hmm.</think>It is 4.", "Hmm.", "It is 4.", True),
        ("Hmm.\n</think>\nIt is 4.", "Hmm.", "It is 4.", True),
        ("<think>Hmm, \\boxed{3}, or", "Hmm, \\boxed{3}, or", "", False),
        ("<think>One.</think><think>Two", "One.\nTwo", "", False),
        (
            "<|begin_of_thought|>Hmm.<|end_of_thought|><|begin_of_solution|>4<|end_of_solution|>",
            "Hmm.",
            "4",
            True,
        ),
        ("Hmm, so \\boxed{4}", "Hmm, so \\boxed{4}", "", True),
        ("Hmm, so we take the", "Hmm, so we take the", "", False),
    ],
)
def test_the_reasoning_is_found_and_an_unfinished_one_is_marked(response, reasoning, closing, finished):
    trace = find_reasoning(response)
    assert (trace.reasoning, trace.closing, trace.finished) == (reasoning, closing, finished)


def test_thinking_with_an_empty_answer_beside_it_is_unfinished(tmp_path):
    [record] = read(tmp_path, [{"problem": "p", "thinking": "Hmm.", "response": None}])
    assert not find_reasoning(record.response).finished


@pytest.mark.parametrize(
    "steps",
    [
        ("We add.\n\n", "It is 4."),
        ("We add:\n\n$$\n2 + 2\n\n= 4\n$$\n\n", "So\n\\[\n4\n\\]"),
        ("Plan.\n\n**Step 1**: Add.\n\nCarefully.\n", "**Step 2**: Check."),
        ("### Adding\n\nWe add.\n\n", "```python\na = 1\n\nb = 2\n```"),
        ("2 + 2 = 4\n", "#### 4"),
        ("Mr. Li has 2.5 kg. ", "He eats 1 kg."),
    ],
)
def test_a_short_solution_is_cut_between_its_steps_and_never_inside_mathematics(steps):
    assert split_response("".join(steps)) == tuple(step.strip() for step in steps)


def test_a_chain_of_thought_is_left_for_a_summary_but_an_empty_one_is_not():
    assert split_response(THOUGHT) == split_response("Add.\n\n" * 2_000) == ()
    assert split_response("Okay, so 2 + 2.\n\nWait, is it 5?\n\nNo, 4.") == ()
    assert split_response("<think>\n\n</think>\n\nAdd.\n\nIt is 4.") == ("Add.", "It is 4.")


@given(
    st.lists(st.sampled_from(["a", "B. ", "\n", "\n\n", "$$", "\\[", "\\]", ":", "Step 1", " "])).map("".join)
)
def test_splitting_loses_nothing_but_spacing(text):
    steps = split_steps(text)
    assert all(steps) and "".join("".join(steps).split()) == "".join(text.split())


def test_spacing_and_typography_do_not_make_another_problem():
    assert hash_problem("Zoë's  x+1\n= 2 ") == hash_problem("Zoe\u0308’s\xa0x + 1 = 2\u200b")
    assert hash_solution("x+1", ["a"]) == hash_solution("x + 1", ["a"])
    assert choose_split("Find X+1") == choose_split("find x + 1")


@pytest.mark.parametrize(("one", "other"), [("1 1/2", "11/2"), ("x²", "x2"), ("F(2)", "f(2)")])
def test_what_changes_the_mathematics_makes_another_problem(one, other):
    assert hash_problem(one) != hash_problem(other)


def test_the_same_text_cut_elsewhere_is_another_solution():
    assert len({hash_solution("p", *parts) for parts in [(["a", "b"],), (["ab"],), ([], "ab")]}) == 3


def test_splits_come_in_the_shares_asked_for():
    splits = [choose_split(f"What is {n} + 2?") for n in range(10_000)]
    shares = [splits.count(split) / 10_000 for split in ("train", "validation", "bench")]
    assert shares == pytest.approx([0.85, 0.05, 0.10], abs=0.01)
