"""Races between real connections, and the rules that the database itself holds."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import IntegrityError, connection, transaction

from annotator.domain.people import accounts, people
from annotator.models.labeling import Annotation, Assignment, Label
from learning.agreement import agree
from tests.labeling import API, lapse, seat, start_round, vote

racing = pytest.mark.django_db(transaction=True)


def at_once(*actions):
    """Run each on a connection of its own, all released together."""
    barrier = threading.Barrier(len(actions))

    def run(action):
        try:
            connection.ensure_connection()
            barrier.wait()
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(run, actions))


def hire(project, rest, n):
    users = [accounts.ensure_user(f"expert{i}") for i in range(n)]
    for user in users:
        people.add_member(project, user, "expert")
    return seat(rest, *users)


@racing
def test_of_twelve_who_ask_at_once_for_the_last_case_three_get_it(project, rest):
    experts = hire(project, rest, 12)
    for _ in range(3):
        start_round(project)
        replies = at_once(*(expert.ask for expert in experts))
        assert Counter(reply.headers.get("Queue-Reason", "seated") for reply in replies) == {
            "seated": 3,
            "held_by_others": 9,
        }
        for expert, reply in zip(experts, replies, strict=True):
            if reply.status_code == 200:
                expert.send(reply.json()["id"], -1)


@racing
def test_three_answers_at_once_make_one_label_and_end_the_round(project, rest):
    experts = hire(project, rest, 6)
    round = start_round(project, 2)
    holds = [(expert, expert.claim()) for expert in experts]
    at_once(*(lambda expert=expert, held=held: expert.send(held, 1) for expert, held in holds))
    round.refresh_from_db()
    assert (Label.objects.count(), round.state) == (2, "done")


@racing
def test_one_experts_tabs_get_one_hold_and_store_one_answer(project, cast, rest):
    tabs = seat(rest, *[cast.ann] * 6)
    start_round(project, 6)
    [held] = set(at_once(*(tab.claim for tab in tabs)))
    replies = at_once(*(lambda tab=tab: tab.send(held, 1) for tab in tabs))
    assert ({reply.status_code for reply in replies}, Annotation.objects.count()) == ({200}, 1)


@racing
def test_a_late_answer_and_a_new_claim_never_both_get_the_seat(project, rest):
    ann, bob, cy, dee = hire(project, rest, 4)
    for _ in range(5):
        case = vote(project, [bob, cy], 1, 1)
        held = ann.claim()
        lapse(held)
        late, claim = at_once(lambda held=held: ann.send(held, 2), dee.ask)
        assert (late.status_code, claim.status_code) in [(200, 204), (409, 200)]
        if claim.status_code == 200:
            dee.label(2)
        case.refresh_from_db()
        assert case.votes == [1, 1, 2]


@racing
def test_of_two_reviewers_who_decide_at_once_one_is_told_that_it_is_done(project, cast, rest):
    case = vote(project, seat(rest, cast.ann, cast.bob, cast.cy), -1, -1, 2)
    url = f"{API}cases/{case.pk}/adjudicate/"
    clients = [rest(cast.reviewer), rest(cast.admin)]
    replies = at_once(*(lambda c=c: c.post(url, {"first_error": 2, "reason": "Yes"}) for c in clients))
    assert (sorted(reply.status_code for reply in replies), Label.objects.count()) == ([200, 409], 1)


@racing
def test_a_crowd_that_answers_revises_postpones_and_lapses_leaves_every_case_with_three_votes(project, rest):
    experts = hire(project, rest, 8)
    round = start_round(project, 25)

    def work(expert, rng):
        while (reply := expert.ask()).status_code == 200:
            held, luck = reply.json()["id"], rng.random()
            if luck < 0.1:
                expert.client.post(f"/api/v1/assignments/{held}/decline/", {"reason": "later"})
                continue
            if luck < 0.3:
                lapse(held)
            for _ in range(1 + (luck > 0.8)):
                assert expert.send(held, rng.randint(-1, 3)).status_code in (200, 409)

    at_once(*(lambda e=e, i=i: work(e, random.Random(i)) for i, e in enumerate(experts)))
    for expert in experts:
        work(expert, random.Random(0))
    for case in round.cases.all():
        votes = sorted(
            Annotation.objects.counted().filter(assignment__case=case).values_list("first_error", flat=True)
        )
        assert (case.votes, case.taken) == (votes, 3)
        assert case.labels.values_list("first_error", flat=True).first() == agree(votes)


def refused(write):
    with pytest.raises(IntegrityError) as error, transaction.atomic():
        write()
    return str(error.value)


def test_the_database_refuses_a_fourth_seat_and_a_second_one_for_a_person(project, cast):
    case = start_round(project).cases.get()

    def sit(name, state="answered"):
        member = people.find_member(project, name)
        return Assignment.objects.create(member=member, case=case, solution=case.solution, state=state)

    sit("ann")
    assert "assignment_one_a_person" in refused(lambda: sit("ann"))
    sit("bob")
    sit("cy", "held")
    assert "three seats" in refused(lambda: sit("dee"))
    lapsed = sit("dee", "expired")
    assert "three seats" in refused(lambda: Assignment.objects.filter(pk=lapsed.pk).update(state="answered"))


@pytest.mark.parametrize("index", [-2, 4])
def test_the_database_refuses_an_index_out_of_range(project, cast, rest, index):
    case = vote(project, seat(rest, cast.ann, cast.bob, cast.cy), 1, 1, 1)
    held = case.assignments.first()
    assert "step" in refused(
        lambda: held.annotations.create(first_error=index, explanation="x", current=False)
    )
    assert "step" in refused(lambda: held.annotations.update(tolerable=[index]))
    assert "step" in refused(lambda: case.labels.update(first_error=index))


def test_the_database_refuses_a_second_current_label(project, cast, rest):
    solution = vote(project, seat(rest, cast.ann, cast.bob, cast.cy), 1, 1, 1).solution
    message = refused(lambda: solution.labels.create(project=project, first_error=2, source="imported"))
    assert "label_one_current" in message
