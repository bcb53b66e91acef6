import random
from itertools import count, islice

import pytest

from learning.engines import Halted, Meter, complete
from learning.sampling import Subject, Trial, fixed_rule, keep_in_memory, predict, run_trials, verify_all
from learning.selection import Score, SelectionSettings, choose_cases, consistency, select_cases
from learning.types import Completion, MisstepError, Model, Sampling, Solution, Verifier
from tests.scripted import ScriptedEngine, boxed

VERIFIER = Verifier(Model("m"), prompt="{{problem}}", sampling=Sampling(max_tokens=10))


def pool(size):
    return [Solution(str(i), ("step",) * 6) for i in range(size)]


def unsure_of_every_tenth(prompt, seed):
    return boxed(random.Random(seed).randrange(6) if int(prompt) % 10 == 0 else -1)


def test_the_order_in_which_outputs_finish_changes_nothing():
    engines = [
        ScriptedEngine(unsure_of_every_tenth, capacity, order) for capacity, order in [(5, 1), (999, 2)]
    ]
    first, second = (select_cases(engine, VERIFIER, pool(300), 15) for engine in engines)
    assert first == second
    early, late = (predict(engines[0], VERIFIER, pool(300), exhaustive=flag) for flag in (False, True))
    assert early == late


def test_other_solutions_go_on_while_one_is_slow():
    class SlowFirst(ScriptedEngine):
        def collect(self):
            slow, self.waiting = self.waiting[:1], self.waiting[1:]
            if not self.waiting:
                self.waiting, slow = slow, []
            replies = super().collect()
            self.waiting[:0] = slow
            return replies

    done = verify_all(SlowFirst(unsure_of_every_tenth, capacity=8), VERIFIER, pool(50), 2)
    assert [position for position, _ in done][-1] == 0


def test_an_endless_pool_is_read_only_as_there_is_room():
    engine = ScriptedEngine(unsure_of_every_tenth, capacity=20)
    endless = (Solution(str(i), ("step",) * 6) for i in count())
    assert len(list(islice(verify_all(engine, VERIFIER, endless, 2), 100))) == 100
    assert len(engine.requests) <= 110


def test_verdicts_paid_for_earlier_are_topped_up_and_not_drawn_again():
    engine = ScriptedEngine(unsure_of_every_tenth)
    subject = Subject(0, pool(1)[0], [5, 5, 5])
    list(run_trials(engine, VERIFIER, [Trial([subject], fixed_rule(5))], keep_in_memory))
    assert [verification.sample for verification in subject.drawn] == [3, 4]
    assert len(subject.verdicts) == 5


def test_the_cap_is_never_passed_and_all_that_was_paid_for_is_delivered():
    meter = Meter(ScriptedEngine(lambda prompt, seed: "one two three"), cap=100)
    prompts = ((i, [{"role": "user", "content": str(i)}]) for i in range(99))
    delivered = []
    with pytest.raises(Halted, match="token cap"):
        delivered.extend(complete(meter, prompts, Sampling(max_tokens=10), n=2))
    assert 80 < meter.usage.output_tokens == 3 * meter.engine.samples == 6 * len(delivered) <= 100


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [([1, 1, 2, -1], 0.5), ([1, 1, None, None], 1), ([1, None, None], None), ([None] * 16, None), ([], None)],
)
def test_consistency_counts_parsed_votes_and_needs_half_of_them(verdicts, expected):
    assert consistency(verdicts) == expected


@pytest.mark.parametrize("exhaustive", [False, True])
def test_four_fifths_are_uncertain_and_the_rest_confident(exhaustive):
    engine = ScriptedEngine(unsure_of_every_tenth)
    picks = select_cases(engine, VERIFIER, pool(1000), 50, SelectionSettings(exhaustive=exhaustive)).picks
    assert len({pick.key for pick in picks}) == 50
    assert [pick.key % 10 for pick in picks if pick.reason == "uncertain"] == [0] * 40
    assert [pick.consistency >= 0.5 for pick in picks if pick.reason == "confident"] == [True] * 10
    assert engine.samples == 16_000 if exhaustive else engine.samples < 16_000 / 3


def test_a_solution_that_is_too_long_or_never_parses_is_not_ranked():
    def script(prompt, seed):
        return {"0": Completion("", "too_long", 0), "1": boxed(None)}.get(prompt, boxed(seed % 2))

    selection = select_cases(ScriptedEngine(script), VERIFIER, pool(100), 100)
    assert (selection.scored, selection.unscored) == (98, 2)
    assert {pick.key for pick in selection.picks} == set(range(2, 100))


@pytest.mark.parametrize("size", [3, 5000])
@pytest.mark.parametrize(
    ("output", "advice"),
    [("Looks fine to me", "one ended “Looks fine to me”"), (Completion("Hm", "truncated", 10), "max_tokens")],
)
def test_a_verifier_that_never_parses_is_stopped_early_with_the_cause(size, output, advice):
    engine = ScriptedEngine(lambda prompt, seed: output)
    with pytest.raises(MisstepError, match=advice):
        select_cases(engine, VERIFIER, pool(size), 2)
    assert len(engine.requests) - len(engine.waiting) < 600


def choose(values, budget, seed=0, **options):
    return choose_cases(
        [Score(i, 16, value) for i, value in enumerate(values)],
        budget,
        None,
        SelectionSettings(**options),
        seed,
    )


def test_the_threshold_in_effect_is_recorded_when_too_few_fall_under_it():
    selection = choose([0.2, 0.3, 0.6, 0.7, 0.9, 1.0], 5, threshold=0.25)
    assert selection.threshold == 0.7
    assert "0.70" in selection.notes[0]


def test_the_highest_stand_in_when_too_few_are_high():
    selection = choose([0.1, 0.1, 0.1, 0.1, 0.2, 0.4], 5)
    assert (selection.picks[-1].key, selection.picks[-1].reason) == (5, "confident")
    assert "next highest" in selection.notes[0]


def test_ties_and_the_confident_fifth_follow_the_seed():
    values = [0.25] * 20 + [0.5, 0.75, 1.0] * 10
    draws = [choose(values, 5, seed=seed).picks for seed in range(30)]
    assert draws[0] == choose(values, 5, seed=0).picks != draws[1]
    assert {picks[-1].consistency for picks in draws} == {0.5, 0.75, 1.0}
