"""Teachers' labels from stepverify (Daheim et al., 2024), replayed through REST."""

import json
from collections import Counter, defaultdict

import pytest

from annotator.domain.corpus.corpus import add_records
from annotator.domain.labeling.experts import set_rules
from annotator.models.labeling import Annotation
from learning.agreement import agree
from learning.records import Record
from tests.labeling import seat, start_round

PLACEHOLDER = "[Placeholder: the data set gives no explanation.]"


@pytest.fixture(scope="module")
def triples(shared_data):
    """The first three labels of each solution that has as many."""
    labels = defaultdict(list)
    for row in json.loads((shared_data / "stepverify" / "dataset.json").read_text()):
        labels[row["problem"], tuple(row["student_incorrect_solution"])].append(row)
    return {solution: rows[:3] for solution, rows in labels.items() if len(rows) >= 3}


def replay(project, experts, triples):
    add_records(project, [Record(id=str(n), problem=p, steps=steps) for n, (p, steps) in enumerate(triples)])
    solutions = list(project.solutions.select_related("problem"))
    rows = list(triples.values())
    by_text = {(s.problem.statement, tuple(s.steps)): rows[int(s.external_id)] for s in solutions}
    round = start_round(project, solutions=solutions)
    for turn, expert in enumerate(experts):
        while (reply := expert.ask()).status_code == 200:
            task = reply.json()
            row = by_text[task["solution"]["problem"], tuple(task["solution"]["steps"])][turn]
            explanation = (row["error_description"] or "").strip() or PLACEHOLDER
            assert expert.send(task["id"], row["incorrect_index"], explanation).status_code == 200
    return round


@pytest.mark.parametrize(("skip_third", "answers"), [(False, 243), (True, 197)])
def test_of_81_triples_80_agree_within_a_step_and_72_exactly(
    project, cast, rest, triples, skip_third, answers
):
    set_rules(project, skip_third_expert=skip_third)
    cases = replay(project, seat(rest, cast.ann, cast.bob, cast.cy), triples).cases.all()
    assert Counter(case.state for case in cases) == {"agreed": 80, "disputed": 1}
    assert sum(len(set(case.votes)) < len(case.votes) for case in cases) == 72
    assert Annotation.objects.count() == answers
    rows = list(triples.values())
    for label in project.labels.select_related("solution"):
        assert label.first_error == agree(
            [row["incorrect_index"] for row in rows[int(label.solution.external_id)]]
        )
