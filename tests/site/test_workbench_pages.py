import pytest

from annotator.models.labeling import Annotation, Assignment
from tests.labeling import start_round

WORK = "/p/algebra/work/"


def take(client):
    return f"{WORK}{client.get(WORK).context['task'].id}/"


def test_an_answer_is_stored_and_the_reply_is_the_next_case(project, cast, pages):
    start_round(project, 2)
    ann = pages(cast.ann)
    first = take(ann)
    reply = ann.post(f"{first}answer/", {"first_error": 2, "explanation": "Off by one.", "tolerable": [0, 1]})
    assert list(Annotation.objects.values_list("first_error", "explanation", "tolerable")) == [
        (2, "Off by one.", [0, 1])
    ]
    assert reply.context["task"].id == Assignment.objects.get(state="held").pk
    assert "<html" not in reply.text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"first_error": 4, "explanation": "x"}, "from 0 to 3"),
        ({}, "from 0 to 3"),
        ({"first_error": 1, "explanation": " "}, "why step 1 is wrong"),
        ({"first_error": "two"}, "first_error"),
        ({"first_error": -1, "tolerable": ["x"]}, "tolerable"),
        ({"first_error": -1, "seconds": "nan"}, "seconds"),
    ],
)
def test_a_bad_answer_is_refused_in_words_and_the_case_stays_held(project, cast, pages, data, message):
    start_round(project, 1)
    ann = pages(cast.ann)
    reply = ann.post(f"{take(ann)}answer/", data)
    assert (reply.status_code, Assignment.objects.get().state) == (422, "held")
    assert message in reply.text


def test_a_pasted_nul_costs_no_answer(project, cast, pages):
    start_round(project, 1)
    ann = pages(cast.ann)
    ann.post(f"{take(ann)}answer/", {"first_error": 0, "explanation": "a\x00b"})
    assert Annotation.objects.get().explanation == "a\ufffdb"


def test_an_old_tab_that_autosaves_changes_nothing(project, cast, pages):
    start_round(project, 1)
    ann = pages(cast.ann)
    case = take(ann)
    ann.post(f"{case}answer/", {"first_error": 1, "explanation": "final"})
    assert ann.post(f"{case}draft/", {"first_error": 3, "explanation": "stale"}).json()["lost"] == ""
    assert ann.get(case).context["answer"].explanation == "final"


def test_renewing_a_hold_leaves_the_draft_alone(project, cast, pages):
    start_round(project, 1)
    ann = pages(cast.ann)
    case = take(ann)
    ann.post(f"{case}draft/", {"first_error": 3, "explanation": "so far"})
    ann.post(f"{case}draft/")
    assert ann.get(case).context["answer"].explanation == "so far"


def test_an_expert_reaches_no_part_of_a_peers_case(project, cast, pages):
    start_round(project, 1)
    ann, bob = pages(cast.ann), pages(cast.bob)
    case = take(ann)
    ann.post(f"{case}answer/", {"first_error": 1, "explanation": "MARK-A"})
    assert "MARK-A" in ann.get(case).text

    data = {"first_error": -1, "explanation": "", "reason": "outside"}
    replies = [bob.get(case), bob.get(f"{case}original/")]
    replies += [bob.post(f"{case}{action}/", data) for action in ("answer", "draft", "decline")]
    assert [reply.status_code for reply in replies] == [404, 404, 409, 409, 409]
    replies += [bob.get(WORK), bob.get("/p/algebra/history/")]
    assert not any("MARK-A" in reply.text for reply in replies)
    assert pages(cast.stranger).get(WORK).status_code == 404


def test_a_settled_answer_can_be_read_but_not_revised(project, cast, pages):
    start_round(project, 1)
    for user in (cast.ann, cast.bob, cast.cy):
        client = pages(user)
        case = take(client)
        client.post(f"{case}answer/", {"first_error": -1})
    assert "This case is settled" in client.get(case).text
    assert client.post(f"{case}answer/", {"first_error": 0, "explanation": "x"}).status_code == 409


def test_history_offers_to_revise_each_answer_whose_case_is_open(project, cast, pages):
    start_round(project, 3)
    ann = pages(cast.ann)
    for answers in (1, 2, 3):
        ann.post(f"{take(ann)}answer/", {"first_error": -1})
        assert ann.get("/p/algebra/history/").text.count(">Revise<") == answers
