"""Disputes, reports, corrections and calibration."""

import pytest

from annotator.domain.corpus.corpus import add_records
from annotator.domain.labeling import cases
from annotator.domain.rounds import rounds
from annotator.models.labeling import Assignment, Case, Label
from tests.factories import add_solutions, make_record
from tests.labeling import API, add_gold, seat, start_round, vote


@pytest.fixture
def reviewer(rest, cast):
    return rest(cast.reviewer)


@pytest.fixture
def dispute(project, experts):
    return vote(project, experts, -1, -1, 2)


def waiting(client, queue=""):
    return [
        row["id"]
        for row in client.get(f"{API}disputes/", {"queue": queue} if queue else {}).json()["results"]
    ]


def decide(client, case, first_error=2, reason="It drops a term."):
    return client.post(f"{API}cases/{case.pk}/adjudicate/", {"first_error": first_error, "reason": reason})


def correct(client, solution, first_error, **more):
    body = {"first_error": first_error, "reason": "Read it again.", **more}
    return client.post(f"{API}solutions/{solution.pk}/labels/", body)


def test_a_reviewer_reads_the_three_answers_and_sets_the_label_with_a_reason(reviewer, dispute):
    assert waiting(reviewer) == waiting(reviewer, "disputed") == [dispute.pk]
    answers = reviewer.get(f"{API}cases/{dispute.pk}/").json()["answers"]
    assert [(a["expert"], a["first_error"]) for a in answers] == [
        ("expert-3", -1),
        ("expert-4", -1),
        ("expert-5", 2),
    ]
    assert list(decide(reviewer, dispute, reason=" ").json()) == ["reason"]
    assert list(decide(reviewer, dispute, first_error=4).json()) == ["first_error"]
    assert decide(reviewer, dispute).json()["state"] == "adjudicated"
    label = Label.objects.get()
    assert (label.first_error, label.source, label.ambiguous, label.gold) == (2, "adjudicated", True, False)
    assert (label.author.username, waiting(reviewer)) == ("reviewer", [])


def test_an_expert_may_not_review(experts, dispute):
    dee = experts[3].client
    assert {dee.get(f"{API}cases/{dispute.pk}/").status_code, decide(dee, dispute).status_code} == {403}


def test_a_reviewer_never_decides_a_case_that_they_labelled(project, cast, rest, experts, reviewer):
    case = vote(project, [*seat(rest, cast.reviewer), *experts], -1, -1, 2)
    assert waiting(reviewer) == []
    for action in ("advice", "exclude"):
        assert reviewer.post(f"{API}cases/{case.pk}/{action}/", {"reason": "Mine"}).status_code == 403
    assert decide(reviewer, case).status_code == 403
    assert decide(rest(cast.admin), case).status_code == 200
    assert correct(reviewer, case.solution, -1).status_code == 403


def test_advice_comes_blind_from_an_expert_who_has_not_seen_the_case_and_is_no_vote(
    reviewer, experts, dispute
):
    ann, *_, dee = experts
    url = f"{API}cases/{dispute.pk}/advice/"
    assert list(reviewer.post(url, {"experts": 2}).json()) == ["experts"]
    assert reviewer.post(url, {"experts": 1}).status_code == 200
    assert ann.ask().status_code == 204
    assert "Because" not in dee.ask().text
    dee.label(2)
    shown = reviewer.get(f"{API}cases/{dispute.pk}/").json()
    assert (shown["state"], shown["votes"], shown["answers"][3]["kind"]) == (
        "disputed",
        [-1, -1, 2],
        "advice",
    )
    assert reviewer.post(url, {"experts": 1}).status_code == 409


def test_a_decision_ends_the_holds_of_those_still_advising(reviewer, experts, dispute):
    reviewer.post(f"{API}cases/{dispute.pk}/advice/")
    held = experts[3].claim()
    decide(reviewer, dispute)
    assert "left the queue" in experts[3].send(held, 1).json()["detail"]
    assert experts[3].ask().status_code == 204


def test_an_excluded_case_has_no_label_until_a_correction_brings_it_back(project, experts, reviewer):
    case = vote(project, experts, 1, 1, 1)
    reviewer.post(f"{API}cases/{case.pk}/exclude/", {"reason": "The figure is missing."})
    assert not Label.objects.filter(current=True)
    assert correct(reviewer, case.solution, 1).status_code == 201
    assert Case.objects.get().state == "adjudicated"


def test_any_label_can_be_corrected_and_its_history_is_kept(project, experts, reviewer):
    agreed, [imported] = vote(project, experts, 1, 1, 1).solution, add_gold(project, 1, label=1)
    for solution, source, gold in [(agreed, "agreed", False), (imported, "imported", True)]:
        seen = solution.labels.get().pk
        assert [correct(reviewer, solution, 3, replaces=seen).status_code for _ in range(2)] == [201, 201]
        assert correct(reviewer, solution, 0, replaces=seen).status_code == 409
        history = reviewer.get(f"{API}solutions/{solution.pk}/labels/").json()["results"]
        assert [(row["first_error"], row["source"], row["current"], row["gold"]) for row in history] == [
            (1, source, False, gold),
            (3, "adjudicated", True, gold),
        ]
    assert correct(reviewer, add_solutions(project, 1)[0], 1).status_code == 409


def test_one_report_reaches_reviewers_and_a_second_takes_the_case_from_the_experts(
    project, experts, reviewer
):
    ann, bob, cy, dee = experts
    case = start_round(project).cases.get()
    refusal = ann.client.post(f"/api/v1/assignments/{ann.claim()}/decline/", {"reason": "broken"})
    assert list(refusal.json()) == ["note"]
    ann.decline("broken", "No figure")
    assert waiting(reviewer, "reported") == [case.pk]
    reviewer.post(f"{API}cases/{case.pk}/dismiss/")
    assert waiting(reviewer) == []
    bob.claim()
    cy.decline("broken", "Cut off")
    shown = reviewer.get(f"{API}cases/{case.pk}/").json()
    assert (shown["state"], [report["note"] for report in shown["reports"]]) == (
        "flagged",
        ["No figure", "Cut off"],
    )
    assert (bob.why_empty(), dee.why_empty()) == ("no_round", "no_round")


def test_a_stuck_case_can_go_to_review_with_the_answers_that_it_has(project, experts, reviewer):
    case = vote(project, experts, 1, 1)
    assert reviewer.post(f"{API}cases/{case.pk}/refer/").status_code == 409
    for expert in experts[2:]:
        expert.decline("outside")
    assert len(reviewer.post(f"{API}cases/{case.pk}/refer/").json()["answers"]) == 2
    assert decide(reviewer, case, 1).json()["label"]["first_error"] == 1


def test_imported_labels_that_differ_go_to_a_reviewer(project, reviewer):
    rows = [make_record(problem="Same", steps=("a", "b", "c"), label=label) for label in (0, 2)]
    add_records(project, rows)
    case = Case.objects.get()
    assert (waiting(reviewer), list(cases.queueable(project.solutions.all()))) == ([case.pk], [])
    decide(reviewer, case)
    assert Label.objects.get(current=True).ambiguous


def test_everyone_labels_a_calibration_case_then_compares_and_its_label_becomes_gold(
    project, cast, rest, experts, reviewer
):
    ann, dee = experts[0], experts[3]
    case = vote(project, experts, 1, 1, 2, strategy="calibration")
    assert seat(rest, cast.reviewer)[0].ask().status_code == 204
    assert (case.state, ann.client.get(f"{API}comparisons/{case.pk}/").status_code) == ("open", 404)
    dee.label(-1)
    assert [a["first_error"] for a in ann.client.get(f"{API}comparisons/{case.pk}/").json()["answers"]] == [
        1,
        1,
        2,
        -1,
    ]
    assert (project.rounds.get().state, Label.objects.count()) == ("done", 0)
    assert waiting(reviewer, "calibration") == [case.pk]
    decide(reviewer, case, 1)
    assert Label.objects.get().gold
    assert ann.client.get(f"{API}comparisons/{case.pk}/").json()["label"]["first_error"] == 1


def test_one_who_missed_a_calibration_round_cannot_compare_and_may_meet_its_cases_as_gold(
    project, experts, reviewer
):
    ann, dee = experts[0], experts[3]
    case = vote(project, experts, 1, 1, 2, strategy="calibration")
    rounds.close_round(case.round)
    decide(reviewer, case, 1)
    assert dee.client.get(f"{API}comparisons/{case.pk}/").status_code == 404
    add_gold(project, 0, gold_rate=1)
    start_round(project)
    assert [Assignment.objects.get(pk=expert.claim()).kind for expert in (ann, dee)] == ["seat", "gold"]


def test_the_page_keeps_what_was_typed_when_it_refuses_and_goes_on_to_the_next_case(
    project, cast, pages, experts, dispute
):
    following, page = vote(project, experts, -1, 0, 3), pages(cast.reviewer)
    url = f"/p/algebra/review/{dispute.pk}/?queue=disputed"
    typed = {"action": "adjudicate", "reason": "Typed at length", "opened": 0}
    refused = page.post(url, typed).text
    assert "Typed at length" in refused and "Give a step from 0 to 3" in refused
    assert (
        page.post(url, typed | {"first_error": 2}).url == f"/p/algebra/review/{following.pk}/?queue=disputed"
    )
    assert dispute.labels.get().explanation == "Typed at length"
