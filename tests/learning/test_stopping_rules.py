"""Stopping early must give the decision that the full count would have given."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learning.auditing import audit_rule, estimate_error_rate, judge
from learning.sampling import plurality, plurality_rule
from learning.voting import Ballot, Election, best_of_n, honesty, majority, weighted_vote

thorough = settings(max_examples=250, derandomize=True, deadline=None)
verdict = st.sampled_from([-1, -1, 0, 1, None])


def follow(rule, full, known=0):
    """The verdicts that the rule would have asked for, out of the full ones."""
    seen = [own[:known] for own in full]
    while True:
        asked = [own[: max(count, len(had))] for own, count, had in zip(full, rule(seen), seen, strict=True)]
        if asked == seen:
            return seen
        seen = asked


@thorough
@given(st.lists(verdict, min_size=1, max_size=12), st.integers(0, 3))
def test_the_plurality_is_that_of_the_full_count(full, known):
    (seen,) = follow(plurality_rule(len(full)), [full], known)
    assert plurality(seen) == plurality(full)


def test_the_first_seen_wins_a_tie_so_four_agreeing_votes_of_eight_are_enough():
    assert plurality([None, 3, 2, 2, 3]) == 3
    assert follow(plurality_rule(8), [[2] * 8]) == [[2] * 4]


@st.composite
def problems(draw):
    samples = draw(st.integers(1, 8))
    checks = st.lists(verdict, min_size=samples, max_size=samples)
    return draw(
        st.lists(st.tuples(st.sampled_from(["a", "a", "b", "c", None]), checks), min_size=1, max_size=6)
    )


@settings(thorough, max_examples=500)
@given(
    problems(),
    st.sampled_from(["verifier", "verifier", "best_of_n", "majority"]),
    st.sampled_from([0, 0.15]),
    st.sampled_from([0, 0.2, 0.5, 1]),
    st.integers(0, 2),
)
def test_a_vote_has_the_winner_and_abstention_of_the_full_count(problem, method, beta, bar, known):
    answers, full = zip(*problem, strict=True)
    election = Election(method, beta, bar)
    seen = follow(election.rule(answers, len(full[0])), full, known)
    early, late = (list(map(Ballot.count, answers, verdicts)) for verdicts in (seen, full))
    assert election.decide(early) == election.decide(late)


def test_solutions_that_all_agree_need_no_check():
    assert follow(Election().rule(["a", "a"], 16), [[0] * 16] * 2) == [[], []]


def test_each_method_follows_its_own_evidence():
    ballots = [Ballot("many", 1, 10)] * 3 + [Ballot("sum", 6, 10)] * 2 + [Ballot("best", 9, 10)]
    assert (majority(ballots), weighted_vote(ballots), best_of_n(ballots)) == ("many", "sum", "best")
    assert weighted_vote(ballots, beta=1) == "many"


def test_where_nothing_passes_the_majority_wins():
    ballots = [Ballot("a", 0, 4), Ballot("b", 0, 4), Ballot("b", 0, 0), Ballot(None, 4, 4)]
    assert weighted_vote(ballots) == best_of_n(ballots) == "b"


@pytest.mark.parametrize(("passes", "answer"), [(2, "a"), (1, None)])
def test_a_vote_abstains_only_under_the_threshold(passes, answer):
    assert weighted_vote([Ballot("a", passes, 10)], beta=0.15, abstain_below=0.2) == answer


def test_a_majority_abstains_on_a_low_share_and_honesty_counts_that_as_nothing():
    assert majority([Ballot(answer) for answer in "abc"], abstain_below=0.5) is None
    assert honesty(right=6, wrong=1, total=10) == 0.5


@thorough
@given(st.lists(st.sampled_from([-1, 0, 0, 1, None]), min_size=1, max_size=12))
def test_an_audit_flags_what_the_full_count_flags(full):
    (seen,) = follow(audit_rule(len(full)), [full])
    assert judge(seen, len(full)) == judge(full, len(full))


@pytest.mark.parametrize(
    ("full", "drawn", "status"),
    [([-1] * 8, 3, "passed"), ([-1, -1] + [2] * 6, 8, "flagged"), ([2] * 5 + [-1] * 3, 8, "passed")],
)
def test_an_audit_stops_at_the_third_pass_or_the_sixth_error(full, drawn, status):
    (seen,) = follow(audit_rule(), [full])
    assert (len(seen), judge(seen)) == (drawn, status)


def test_the_error_rate_is_the_papers_and_certain_once_all_are_checked():
    assert estimate_error_rate(674_000, 53_700, 50, 44).value == pytest.approx(7.0, abs=0.05)
    assert estimate_error_rate(100, 10, 10, 9).interval == (9, 9)
