from contextlib import nullcontext

import pytest

from learning.training.hints import mentions_hint
from learning.training.rewards import reward_first_error
from learning.training.rft import Labelled, Source, build_examples, build_questions, gather_samples
from learning.training.settings import PRESETS, Dapo, Rft, read_settings
from learning.types import Completion, MisstepError, Model, Solution, Verifier
from tests.scripted import ScriptedEngine, boxed

VERIFIER = Verifier(Model("scripted"), prompt="{{problem}} {{steps}}")


def case(name, label=1, **fields):
    return Labelled(name, Solution(name, ("a", "b", "c")), label, **fields)


def source(name, script):
    return Source(name, lambda: nullcontext(ScriptedEngine(script)))


def gather(labelled, *sources, kept=None, **settings):
    kept = kept or {}
    return gather_samples(sources, VERIFIER, labelled, kept, Rft(**settings)), kept


def test_at_most_two_distinct_exact_matches_are_kept_the_commonest_first():
    texts = ["rare \\boxed{1}", *["common \\boxed{1}"] * 3, *["next \\boxed{1}"] * 2, boxed(2), boxed(None)]
    (tally,), kept = gather([case("p")], source("own", lambda prompt, seed: texts[seed % 8]))

    assert kept == {"p": ["common \\boxed{1}", "next \\boxed{1}"]}
    assert (tally.drawn, tally.matched, tally.kept) == (8, 6, 2)


def test_a_label_with_enough_samples_opens_no_model():
    closed = Source("own", lambda: pytest.fail("It was opened."))

    assert gather([case("p")], closed, kept={"p": ["one", "two"]})[0] == []


def test_teachers_come_before_hints_and_a_hint_never_reaches_the_training_row():
    def own(prompt, seed):
        return boxed(1) if "SIGN-SLIP" in prompt else boxed(-1)

    def teacher(prompt, seed):
        return "Taught. \\boxed{1}" if prompt.startswith("easy") else boxed(0)

    labelled = [case("easy"), case("hard", explanation="SIGN-SLIP"), case("hopeless")]
    report, kept = gather(labelled, source("own", own), source("big", teacher))

    assert kept == {"easy": ["Taught. \\boxed{1}"], "hard": [boxed(1)]}
    assert [(one.source, one.hinted, one.labels) for one in report] == [
        ("own", False, 3),
        ("big", False, 3),
        ("own", True, 2),
        ("big", True, 1),
    ]
    assert all("Hint" not in row.messages[0]["content"] for row in build_examples(VERIFIER, labelled, kept))


def test_an_output_that_refers_to_the_hint_is_dropped():
    def script(prompt, seed):
        return "As the hint says, \\boxed{1}" if "Hint" in prompt else boxed(0)

    report, kept = gather([case("p")], source("own", script))

    assert not kept and report[1].mentioned_hint == 8
    assert mentions_hint("We are told that step 1 fails.", "")
    assert not mentions_hint("Each expert earns $5.", "An expert earns $5 an hour.")


@pytest.mark.parametrize(("hints", "passes"), [("never", [False]), ("first", [True])])
def test_hints_can_be_left_out_or_given_from_the_first_sample(hints, passes):
    report, _ = gather([case("p")], source("own", lambda prompt, seed: boxed(0)), hints=hints)

    assert [tally.hinted for tally in report] == passes


def test_ambiguous_and_trivial_cases_stay_out_of_dapo():
    engine = ScriptedEngine(lambda prompt, seed: boxed(1 if prompt.startswith("trivial") else seed % 3))
    labelled = [case("trivial"), case("mixed"), case("ambiguous", ambiguous=True)]
    filtered = build_questions(engine, VERIFIER, labelled, Dapo())

    assert [question.messages[0]["content"].split()[0] for question in filtered.questions] == ["mixed"]
    assert (filtered.trivial, filtered.ambiguous) == (1, 1)


@pytest.mark.parametrize(
    ("verdict", "label", "reward"),
    [(2, 2, 1), (-1, -1, 1), (3, 2, 0.5), (0, 2, 0.25), (-1, 0, -1), (0, -1, -1), (None, 2, -1), (9, 2, -1)],
)
def test_the_reward_decays_with_distance_and_punishes_a_wrong_kind_of_verdict(verdict, label, reward):
    assert reward_first_error(Completion(boxed(verdict), "stop", 5), label, 5, 0.5) == reward
    assert reward_first_error(Completion(boxed(verdict), "truncated", 5), label, 5, 0.5) == -1


def test_every_preset_is_valid_and_the_papers_has_its_numbers():
    paper = {name: read_settings(name) for name in PRESETS}["paper"]

    assert (paper.supervised.learning_rate, paper.supervised.epochs, paper.max_length) == (8e-5, 1, 32768)
    assert (paper.dapo.generation_batch, paper.dapo.optimization_batch, paper.dapo.steps) == (256, 128, 80)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dapo": {"optimization_batch": 8}}, "clip range never acts"),
        ({"hardware": {"processes": 3}}, "does not divide"),
        ({"hardware": {"vllm": True}}, "need the device"),
        ({"supervised": {"learning_rate": -1}}, "learning_rate"),
        ({"dapo": 0}, "dapo"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(changes, message):
    with pytest.raises(MisstepError, match=message):
        read_settings("practice", changes)
