"""Which case an expert gets, their hold on it, and their own history."""

from datetime import timedelta

import pytest
from django.forms import model_to_dict
from django.utils import timezone

from annotator.domain.labeling import cases
from annotator.domain.labeling.blind import access_holder
from annotator.domain.rounds import rounds
from annotator.models.labeling import Assignment
from tests.factories import add_solutions
from tests.labeling import API, lapse, start_round


def case_of(assignment_id):
    return Assignment.objects.get(pk=assignment_id).case


def test_asking_again_gives_the_held_case(project, experts):
    start_round(project, 3)
    assert experts[0].claim() == experts[0].claim()


def test_the_case_nearest_to_finished_goes_first(project, experts):
    ann, bob, cy, _ = experts
    start_round(project, 3)
    ann.decline("outside")
    begun = case_of(ann.label(-1))
    assert case_of(bob.label(-1)) == case_of(cy.claim()) == begun


def test_the_order_of_the_picks_is_not_the_order_of_the_queue(project):
    solution_ids = list(start_round(project, 30).cases.order_by("pk").values_list("solution", flat=True))
    assert solution_ids != sorted(solution_ids)


def test_a_case_put_off_comes_back_after_the_rest(project, experts):
    ann = experts[0]
    start_round(project, 2)
    postponed = ann.decline("later")
    assert ann.label(-1) != postponed
    task = ann.ask().json()
    assert (task["id"], task["postponed"]) == (postponed, True)


def test_a_case_put_off_goes_to_others_meanwhile(project, experts):
    start_round(project)
    experts[0].decline("later")
    for expert in experts[1:]:
        expert.label(-1)
    assert experts[0].why_empty() == "no_round"


def test_an_open_page_keeps_its_hold_and_retakes_a_lapsed_one_while_the_seat_is_free(project, experts):
    ann, bob, cy, dee = experts
    start_round(project)
    held = ann.claim()

    def keep():
        return ann.client.post(f"/api/v1/assignments/{held}/hold/").status_code

    lapse(held)
    assert keep() == 200
    bob.claim()
    assert ann.task(held)["state"] == "held"
    lapse(held)
    cy.claim()
    assert (ann.task(held)["state"], keep(), dee.why_empty()) == ("expired", 200, "held_by_others")
    lapse(held)
    dee.claim()
    assert keep() == 409


def test_cases_go_by_subject_where_an_admin_says_so(project, cast, rest, experts):
    ann, bob, *_ = experts
    admin = rest(cast.admin)
    solutions = [add_solutions(project, 1, subset=name)[0] for name in ("algebra", "geometry", "logic")]
    round = start_round(project, solutions=solutions)
    assert list(admin.put(f"{API}experts/ann/subjects/", {"subjects": ["gemoetry"]}).json()) == ["subjects"]
    admin.put(f"{API}experts/ann/subjects/", {"subjects": ["geometry", "logic"]})
    assert {case_of(ann.label(-1)).subject for _ in range(2)} == {"geometry", "logic"}
    assert ann.why_empty() == "other_subjects"
    assert cases.count_cases(round)["stuck"] == 0
    admin.put(f"{API}experts/bob/subjects/", {"subjects": ["logic"]})
    assert case_of(bob.claim()).subject == "logic"
    [stuck] = admin.get(f"{API}disputes/?queue=stuck").json()["results"]
    assert stuck["solution"] == solutions[0].pk


def test_an_empty_queue_says_why(project, cast, rest, experts):
    ann, bob, *_ = experts
    assert ann.why_empty() == "no_round"
    project.rounds.create(number=1, budget=1)
    assert ann.why_empty() == "preparing"
    round = start_round(project)
    held = bob.claim()
    rounds.pause_round(round)
    assert (ann.why_empty(), bob.send(held, -1).status_code) == ("round_paused", 200)
    rounds.resume_round(round)
    ann.label(-1)
    assert ann.why_empty() == "waiting_for_others"
    rest(cast.admin).post(f"{API}experts/ann/pause/")
    assert ann.why_empty() == "paused"


def test_reported_time_is_believed_up_to_what_the_clock_allows(project, experts):
    ann = experts[0]
    start_round(project, 3)
    for reported in ({"seconds": 40}, {"seconds": 9000}, {}):
        held = ann.claim()
        Assignment.objects.filter(pk=held).update(held_at=timezone.now() - timedelta(seconds=1000))
        ann.send(held, -1, **reported)
    times = [row["seconds"] for row in ann.client.get(f"{API}assignments/").json()["results"]]
    assert times == pytest.approx([40, 1000, 1000], abs=200)
    assert times[0] == 40
    pace = ann.client.get(f"{API}pace/").json()
    assert (pace["total"], pace["median_seconds"]) == (3, sorted(times)[1])


def test_the_quick_look_up_of_a_holder_gives_what_the_orm_gives(project, cast, experts):
    project.round_settings = {"token_cap": 5}
    project.save()
    start_round(project)
    quick, plain = access_holder(cast.ann, experts[0].claim()), cast.ann.memberships.get()
    assert model_to_dict(quick) == model_to_dict(plain)
    assert model_to_dict(quick.project) == model_to_dict(plain.project)


def test_a_claim_and_an_answer_take_few_queries(project, experts, django_assert_max_num_queries):
    project.gold_rate = 0
    project.save()
    start_round(project, 2)
    with django_assert_max_num_queries(5):
        held = experts[0].claim()
    with django_assert_max_num_queries(7):
        experts[0].send(held, 1)
