"""Three seats, the agreement rule, and what experts do to a case, through REST."""

import json

import pytest

from annotator.domain.labeling import cases
from annotator.domain.labeling.experts import set_rules
from annotator.domain.labeling.staffing import staffing_warning
from annotator.domain.people import people
from annotator.domain.rounds import rounds
from annotator.models.labeling import Annotation, Assignment, Label
from tests.labeling import API, lapse, seat, start_round, vote


@pytest.mark.parametrize(
    ("votes", "state", "label"),
    [
        ((-1, -1, -1), "agreed", (-1, False)),
        ((2, 3, 3), "agreed", (3, False)),
        ((-1, 2, 3), "agreed", (2, True)),
        ((-1, -1, 3), "disputed", None),
    ],
)
def test_three_votes_make_a_label_or_a_dispute_and_end_the_round(project, experts, votes, state, label):
    case = vote(project, experts, *votes)
    assert (case.state, case.round.state) == (state, "done")
    assert Label.objects.values_list("first_error", "ambiguous").first() == label
    assert experts[3].why_empty() == "no_round"


def test_a_label_carries_the_explanation_of_an_expert_who_named_its_step(project, experts):
    assert vote(project, experts, 2, 3, 3).labels.get().explanation == "Because of step 3."


def test_a_late_answer_whose_seat_was_taken_is_kept_but_not_counted(project, experts):
    ann, bob, cy, dee = experts
    case = start_round(project).cases.get()
    held = ann.claim()
    lapse(held)
    for expert in (bob, cy, dee):
        expert.label(1)
    for _ in range(2):
        reply = ann.send(held, 3, "My long reasoning")
        assert (reply.status_code, "another expert took the seat" in reply.json()["detail"]) == (409, True)
    assert ann.task(held)["answer"]["explanation"] == "My long reasoning"
    assert (Annotation.objects.counted().count(), Annotation.objects.count()) == (3, 4)
    case.refresh_from_db()
    assert case.votes == [1, 1, 1]


def test_a_late_answer_counts_while_the_seat_is_free(project, experts):
    ann, bob, cy, _ = experts
    case = start_round(project).cases.get()
    held = ann.claim()
    lapse(held)
    bob.label(1)
    cy.label(1)
    assert ann.task(held)["state"] == "expired"
    assert ann.send(held, 2).status_code == 200
    case.refresh_from_db()
    assert (case.state, case.votes) == ("agreed", [1, 1, 2])


def test_every_case_reaches_three_answers_though_one_expert_vanishes_and_one_never_comes(
    project, cast, experts
):
    people.add_member(project, cast.stranger, "expert")
    round = start_round(project, 4)
    lapse(experts[0].claim())
    for expert in experts[1:]:
        for _ in range(4):
            expert.label(-1)
    assert [case.votes for case in round.cases.all()] == [[-1, -1, -1]] * 4


def test_with_two_experts_a_launch_says_that_the_round_cannot_finish(project, cast):
    people.remove_member(people.find_member(project, "dee"))
    assert staffing_warning(project) == ""
    people.remove_member(people.find_member(project, "cy"))
    assert "cannot finish" in staffing_warning(project)
    assert cases.count_cases(start_round(project, 2))["stuck"] == 2


def test_a_draft_outlives_the_login_and_the_hold(project, cast, rest, experts):
    start_round(project)
    held = experts[0].claim()
    draft = {"first_error": 3, "explanation": "Half a thought", "tolerable": [1]}
    assert experts[0].client.put(f"/api/v1/assignments/{held}/draft/", draft).status_code == 204
    cast.ann.tokens.all().delete()
    assert experts[0].send(held, 3).status_code == 401
    lapse(held)
    experts[1].label(-1)
    task = seat(rest, cast.ann)[0].ask().json()
    assert (task["id"], task["state"], task["draft"]) == (held, "held", draft)


def test_a_repeated_submit_and_a_stale_autosave_leave_one_annotation(project, experts):
    ann, bob, cy, _ = experts
    start_round(project)
    bob.label(2)
    cy.label(2)
    held = ann.claim()
    first, again = ann.send(held, 2, "Sign error"), ann.send(held, 2, "Sign error")
    assert (first.status_code, again.status_code, again.json()) == (200, 200, first.json())
    ann.client.put(f"/api/v1/assignments/{held}/draft/", {"first_error": 0, "explanation": "Stale"})
    assert list(Annotation.objects.filter(assignment=held).values_list("first_error", "explanation")) == [
        (2, "Sign error")
    ]
    assert (ann.task(held)["draft"], Label.objects.count()) == (None, 1)


def test_an_answer_can_be_revised_until_the_case_is_settled(project, experts):
    ann, bob, cy, _ = experts
    start_round(project)
    held = ann.label(0)
    assert ann.task(held)["revisable"]
    assert ann.send(held, -1, "", tolerable=[0]).status_code == 200
    bob.label(-1)
    cy.label(-1)
    assert (ann.send(held, 1).status_code, ann.task(held)["revisable"]) == (409, False)
    revisions = Annotation.objects.filter(assignment=held).order_by("pk")
    assert list(revisions.values_list("first_error", "tolerable", "current", "guidelines_version")) == [
        (0, [], False, 1),
        (-1, [0], True, 1),
    ]
    assert Label.objects.get().first_error == -1


def test_a_decline_is_no_vote_and_reopens_the_seat(project, experts):
    ann, bob, cy, dee = experts
    case = start_round(project).cases.get()
    bob.label(1)
    cy.label(1)
    declined = ann.decline("outside")
    assert (ann.why_empty(), ann.send(declined, 3).status_code) == ("waiting_for_others", 409)
    dee.label(2)
    case.refresh_from_db()
    assert case.votes == [1, 1, 2]


def test_with_nobody_left_the_admin_sees_the_case_stuck_and_can_exclude_it(project, cast, rest, experts):
    ann, bob, cy, dee = experts
    admin, round = rest(cast.admin), start_round(project)
    bob.label(1)
    cy.label(1)
    ann.decline("outside")
    dee.decline("later")
    assert admin.get(f"{API}disputes/?queue=stuck").json()["results"] == []
    dee.decline("outside")
    [stuck] = admin.get(f"{API}disputes/?queue=stuck").json()["results"]
    assert cases.count_cases(round)["stuck"] == 1
    assert (
        admin.post(f"{API}cases/{stuck['id']}/exclude/", {"reason": "Nobody can"}).json()["state"]
        == "excluded"
    )
    round.refresh_from_db()
    assert (round.state, Label.objects.count()) == ("done", 0)
    assert not cases.queueable(project.solutions.all())


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"first_error": 99, "explanation": "x"}, "first_error"),
        ({"first_error": 4, "explanation": "x"}, "first_error"),
        ({"first_error": -2, "explanation": "x"}, "first_error"),
        ({"first_error": None, "explanation": "x"}, "first_error"),
        ({"first_error": True, "explanation": "x"}, "first_error"),
        ({"first_error": 1.5, "explanation": "x"}, "first_error"),
        ({"explanation": "x"}, "first_error"),
        ({"first_error": 1}, "explanation"),
        ({"first_error": 1, "explanation": " \n"}, "explanation"),
        ({"first_error": 1, "explanation": "x" * 20_001}, "explanation"),
        ({"first_error": 1, "explanation": "x", "tolerable": [1]}, "tolerable"),
        ({"first_error": -1, "tolerable": [4]}, "tolerable"),
        ({"first_error": -1, "seconds": -5}, "seconds"),
    ],
)
def test_a_bad_answer_is_refused_naming_the_field(project, experts, body, field):
    start_round(project)
    ann = experts[0]
    held = ann.claim()
    reply = ann.client.put(f"/api/v1/assignments/{held}/annotation/", body)
    assert (reply.status_code, list(reply.json()), Annotation.objects.count()) == (400, [field], 0)
    assert ann.send(held, 3).status_code == 200


def test_a_nul_or_a_lone_surrogate_in_an_explanation_costs_no_answer(project, experts):
    start_round(project)
    ann = experts[0]
    body = json.dumps({"first_error": 1, "explanation": "a\0b\ud800 \\u0000"})
    url = f"/api/v1/assignments/{ann.claim()}/annotation/"
    assert ann.client.put(url, body, content_type="application/json").status_code == 200
    assert Annotation.objects.get().explanation == "a\ufffdb\ufffd \\u0000"


def test_a_round_closed_early_keeps_its_answers_for_the_next_one(project, experts):
    ann, bob, cy, _ = experts
    first = start_round(project)
    ann.label(2)
    held = bob.claim()
    rounds.close_round(first)
    assert "the round was closed" in bob.send(held, 2).json()["detail"]
    second = start_round(project, solutions=cases.queueable(project.solutions.all()))
    assert ann.why_empty() == "waiting_for_others"
    bob.label(2)
    cy.label(3)
    assert second.cases.get().votes == [2, 2, 3]


def test_a_removed_members_hold_is_freed_and_their_answer_still_counts(project, experts):
    ann, bob, cy, dee = experts
    round = start_round(project, 2)
    answered, held = ann.label(1), ann.claim()
    people.remove_member(people.find_member(project, "ann"))
    assert (ann.send(held, 1).status_code, ann.send(answered, 2).status_code) == (404, 404)
    for expert in (bob, cy, bob, cy, dee):
        expert.label(-1)
    assert sorted(case.votes for case in round.cases.all()) == [[-1, -1, -1], [-1, -1, 1]]


@pytest.mark.parametrize(
    ("votes", "used"), [((2, 2, 0), [2, 2]), ((2, 3, 3), [2, 3, 3]), ((-1, -1, -1), [-1, -1, -1])]
)
def test_the_third_expert_is_skipped_only_when_two_name_the_same_wrong_step(project, experts, votes, used):
    set_rules(project, skip_third_expert=True)
    case = start_round(project).cases.get()
    holds = [expert.claim() for expert in experts[:2]]
    assert experts[2].why_empty() == "held_by_others"
    for expert, held, index in zip(experts, holds, votes, strict=False):
        expert.send(held, index)
    if experts[2].ask().status_code == 200:
        experts[2].label(votes[2])
    case.refresh_from_db()
    assert (case.state, case.votes, Assignment.objects.count()) == ("agreed", used, len(used))


def test_three_experts_are_the_default_and_turning_the_skip_off_offers_the_third_seat_again(project, experts):
    case = vote(project, experts, 2, 2)
    assert case.state == "open"
    experts[2].label(2)
    set_rules(project, skip_third_expert=True)
    start_round(project)
    for expert in experts[:2]:
        expert.claim()
    set_rules(project, skip_third_expert=False)
    assert experts[2].ask().status_code == 200
