"""Rounds to label, and experts who label them through REST."""

from datetime import timedelta

from django.utils import timezone

from annotator.domain.labeling.cases import Pick, open_cases
from annotator.domain.labeling.experts import set_rules
from annotator.models.labeling import Assignment
from tests.factories import add_solutions

API = "/api/v1/projects/algebra/"


def start_round(project, n=1, solutions=None, strategy="random", **fields):
    """An annotating round of `n` new solutions with four steps each, or of the given ones."""
    solutions = solutions or add_solutions(project, n, **fields)
    round = project.rounds.create(
        number=project.rounds.count() + 1, budget=n, strategy=strategy, train=False, state="annotating"
    )
    open_cases(round, [Pick(solution.pk) for solution in solutions])
    return round


def add_gold(project, n, label=2, **rules):
    set_rules(project, **rules)
    return add_solutions(project, n, labels="gold", label=label, explanation="GOLD-REASON")


def lapse(assignment_id):
    Assignment.objects.filter(pk=assignment_id).update(expires_at=timezone.now() - timedelta(seconds=1))


class Expert:
    def __init__(self, client):
        self.client = client

    def ask(self):
        return self.client.post(f"{API}assignments/")

    def claim(self):
        reply = self.ask()
        assert reply.status_code == 200, reply.headers.get("Queue-Reason") or reply.content
        return reply.json()["id"]

    def why_empty(self):
        reply = self.ask()
        assert reply.status_code == 204
        return reply.headers["Queue-Reason"]

    def task(self, assignment_id):
        return self.client.get(f"/api/v1/assignments/{assignment_id}/").json()

    def send(self, assignment_id, first_error, explanation="It does not follow.", **more):
        body = {"first_error": first_error, "explanation": explanation, **more}
        return self.client.put(f"/api/v1/assignments/{assignment_id}/annotation/", body)

    def label(self, first_error, *explanation, **more):
        assignment_id = self.claim()
        reply = self.send(assignment_id, first_error, *explanation, **more)
        assert reply.status_code == 200, reply.content
        return assignment_id

    def decline(self, reason, note=""):
        assignment_id = self.claim()
        reply = self.client.post(
            f"/api/v1/assignments/{assignment_id}/decline/", {"reason": reason, "note": note}
        )
        assert reply.status_code == 204, reply.content
        return assignment_id


def seat(rest, *users):
    return [Expert(rest(user)) for user in users]


def vote(project, experts, *votes, **fields):
    """A new round's one case, after each expert in turn has given their vote."""
    case = start_round(project, **fields).cases.get()
    for expert, index in zip(experts, votes, strict=False):
        expert.label(index, f"Because of step {index}.")
    case.refresh_from_db()
    return case
