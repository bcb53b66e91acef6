"""Qualification, hidden gold, and what an admin does about an expert under the bar."""

import random

import pytest
from django.urls import reverse

from annotator.domain.labeling import assignments
from annotator.domain.people import people
from annotator.domain.rounds import rounds
from annotator.models.labeling import Assignment, Case, Label
from tests.factories import add_solutions
from tests.labeling import API, add_gold, start_round, vote


def kind_of(assignment_id):
    return Assignment.objects.get(pk=assignment_id).kind


def test_qualification_gives_feedback_and_leads_to_real_work(project, experts):
    ann = experts[0]
    add_gold(project, 3, qualification_cases=2, gold_rate=0)
    start_round(project)
    task = ann.ask().json()
    assert (task["qualification"], task["feedback"]) == (True, None)
    feedback = ann.send(task["id"], 3).json()["feedback"]
    assert feedback == {"right": True, "first_error": 2, "explanation": "GOLD-REASON"}
    assert ann.send(task["id"], 2).status_code == 409
    postponed = ann.decline("later")
    assert ann.label(2) == postponed
    assert kind_of(ann.claim()) == "seat"


@pytest.mark.parametrize("fail", [lambda ann: ann.label(-1), lambda ann: ann.decline("outside")])
def test_one_who_fails_or_dodges_qualification_gets_no_work_until_an_admin_waives_it(
    project, experts, admin, fail
):
    ann = experts[0]
    add_gold(project, 2, qualification_cases=2, gold_rate=0)
    start_round(project)
    fail(ann)
    fail(ann)
    assert ann.why_empty() == "unqualified"
    admin.post(f"{API}experts/ann/resume/")
    assert kind_of(ann.claim()) == "seat"


def test_a_pause_in_the_middle_of_qualification_waives_nothing(project, experts, admin):
    ann = experts[0]
    add_gold(project, 2, qualification_cases=2)
    ann.label(2)
    admin.post(f"{API}experts/ann/pause/")
    assert ann.why_empty() == "paused"
    admin.post(f"{API}experts/ann/resume/")
    assert kind_of(ann.claim()) == "qualification"


def test_with_no_gold_qualification_holds_nobody_up(project, experts):
    add_gold(project, 0, qualification_cases=5)
    start_round(project)
    assert kind_of(experts[0].claim()) == "seat"


def test_hidden_gold_comes_at_the_set_rate_and_takes_no_seat(project, cast, experts, monkeypatch):
    monkeypatch.setattr(assignments, "random", random.Random(1))
    add_gold(project, 40, gold_rate=0.25)
    start_round(project, 60)
    kinds = [kind_of(experts[0].label(2)) for _ in range(60)]
    assert 8 <= kinds.count("gold") <= 22
    assert Case.objects.filter(taken=1).count() == kinds.count("seat")


def test_gold_comes_once_and_never_on_an_empty_queue(project, experts):
    ann = experts[0]
    add_gold(project, 1, gold_rate=1)
    assert ann.why_empty() == "no_round"
    start_round(project)
    assert [kind_of(ann.label(2)) for _ in range(2)] == ["gold", "seat"]


def test_gold_that_was_put_off_does_not_outlast_the_real_work(project, experts):
    add_gold(project, 1, gold_rate=1)
    round = start_round(project)
    assert kind_of(experts[0].decline("later")) == "gold"
    rounds.close_round(round)
    assert experts[0].why_empty() == "no_round"


def test_a_report_that_gold_is_broken_reaches_the_admins(project, cast, experts, pages):
    add_gold(project, 1, gold_rate=1)
    start_round(project)
    assert kind_of(experts[0].decline("broken", "Half of it is missing.")) == "gold"
    assert "Half of it is missing." in pages(cast.admin).get(reverse("rules", args=[project.slug])).text


def test_any_label_can_be_made_gold(project, experts, admin):
    [labelled], [bare] = add_solutions(project, 1, label=1), add_solutions(project, 1)
    replies = [
        admin.put(f"{API}solutions/{solution.pk}/gold/", {"gold": True}) for solution in (labelled, bare)
    ]
    assert ([reply.status_code for reply in replies], Label.objects.get().gold) == ([204, 409], True)


def test_an_admin_sees_who_falls_below_the_bar_and_a_corrected_gold_label_mends_it(project, experts, admin):
    ann, bob, *_ = experts
    gold = add_gold(project, 5, gold_rate=1)
    start_round(project)

    def below():
        return [row["username"] for row in admin.get(f"{API}quality/").json()["experts"] if row["below_bar"]]

    for _ in range(5):
        assert below() == []
        ann.label(-1)
        bob.label(3)
    assert below() == ["ann"]
    for solution in gold:
        admin.post(f"{API}solutions/{solution.pk}/labels/", {"first_error": -1, "reason": "It was sound."})
    assert below() == ["bob"]


def test_requeueing_a_paused_experts_seats_takes_back_what_rests_on_their_votes(project, experts, admin):
    ann, bob, cy, dee = experts
    agreed, decided = vote(project, experts, 0, 0, 3), vote(project, experts, -1, -1, 2)
    admin.post(f"{API}cases/{decided.pk}/adjudicate/", {"first_error": 2, "reason": "Checked"})
    begun = vote(project, experts, 1)
    assert admin.post(f"{API}experts/ann/requeue/").status_code == 409
    admin.post(f"{API}experts/ann/pause/")
    assert admin.post(f"{API}experts/ann/requeue/").json() == {"requeued": 2}
    assert list(Label.objects.filter(current=True).values_list("case", flat=True)) == [decided.pk]
    for expert in (dee, dee, bob, cy):
        expert.label(3)
    assert agreed.labels.get(current=True).first_error == begun.labels.get().first_error == 3
    admin.post(f"{API}experts/ann/resume/")
    states = [row["state"] for row in ann.client.get(f"{API}assignments/").json()["results"]]
    assert states == ["withdrawn", "answered", "withdrawn"]


def test_pausing_frees_the_seat_and_stops_answers(project, cast, pages, experts):
    ann = experts[0]
    case = start_round(project).cases.get()
    held = ann.claim()
    pages(cast.admin).post("/p/algebra/quality/experts/ann/pause/")
    case.refresh_from_db()
    assert (people.find_member(project, "ann").paused, case.taken, ann.send(held, 1).status_code) == (
        True,
        0,
        403,
    )
