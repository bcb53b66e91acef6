import numpy as np
import pytest

from learning.decontamination import Embedder, Index, read_words
from learning.types import MisstepError

KNOWN = [
    r"A crate holds 1,200 pears and $\frac{1}{3}$ of them are ripe. How many are not ripe?",
    "Compute $17 + 4$.",
]


def match(text, cosine=0.0):
    """Match a text whose embedding has this cosine with the first known problem's."""
    vector = np.array([[cosine, 0, (1 - cosine**2) ** 0.5]], dtype=np.float32)
    return [
        (found.known, found.how)
        for found in Index(KNOWN, np.eye(2, 3, dtype=np.float32)).match([text], vector)
    ]


def test_case_spacing_and_notation_do_not_hide_a_copy():
    copy = (
        "a crate holds $1,\\!200$ pears,  and \\( \\dfrac{1}{3} \\) of them are ripe.\nHow many are not ripe"
    )
    assert match(copy) == [(0, "exact")]


@pytest.mark.parametrize(
    "other", ["Compute $17 - 4$.", "Compute $1.7 + 4$.", "Compute $17 + 4!$.", "Compute 17 + 4 + 1."]
)
def test_other_numbers_or_operators_make_another_problem(other):
    assert match(other) == []


def test_a_problem_under_an_instruction_is_found():
    assert match(f"Think step by step.\n{KNOWN[0]}\nBox the answer.") == [(0, "quoted")]


def test_shared_numbers_lower_the_bar_for_a_rewording():
    assert match("One in 3 of 1200 apples is red. Count the rest.", cosine=0.7) == [(0, "similar")]
    assert match("A fifth of 700 apples is red. Count the rest.", cosine=0.7) == []
    assert match("A fifth of 700 apples is red. Count the rest.", cosine=0.95) == [(0, "similar")]


def test_scripts_without_spaces_keep_their_words():
    assert read_words("求 x 的值。") != read_words("求 x 的和。")


def test_an_empty_index_matches_nothing():
    assert list(Index([], np.empty((0, 3), np.float32)).match(["x"], np.ones((1, 3), np.float32))) == []


def test_a_folder_that_holds_no_embedder_is_named(tmp_path):
    with pytest.raises(MisstepError, match="could not be loaded"):
        Embedder(str(tmp_path))
