"""Every list, as a page and over REST, takes a fixed number of queries however many rows it has."""

import re

import msgspec
import pytest
from django.core.files.base import ContentFile
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotator.domain.bench import releases
from annotator.domain.corpus import imports, rollouts, summaries
from annotator.domain.jobs import jobs, webhooks
from annotator.domain.labeling import reviews
from annotator.domain.labeling.cases import Pick, open_cases
from annotator.domain.people import accounts, invitations, people
from annotator.domain.verifiers import audits, evaluations, judgements, verifiers, votings
from annotator.models.jobs import Queue
from learning.mirror.balance import Sides
from tests.factories import add_solutions
from tests.labeling import add_gold, seat, start_round
from tests.scripted import boxed, mock_server
from tests.site.test_routes import TABLE, shape
from tests.site.world import UPLOAD

API, PAGES = "/api/v1/projects/algebra/", "/p/algebra/"
QUERIES = {
    "/": 4,
    "/account/tokens/": 4,
    "/audit-log/": 4,
    "/users/": 5,
    PAGES: 23,
    PAGES + "calibration/": 7,
    PAGES + "history/": 7,
    PAGES + "imports/": 6,
    PAGES + "jobs/": 9,
    PAGES + "jobs/{job}/": 8,
    PAGES + "learning/": 8,
    PAGES + "learning/compare/?new=v0&old=base&split=bench": 7,
    PAGES + "mirror/": 12,
    PAGES + "mirror/sets/{set}/": 9,
    PAGES + "models/": 6,
    PAGES + "people/": 7,
    PAGES + "people/?show=invitations": 7,
    PAGES + "pool/": 6,
    PAGES + "pool/{solution}/": 10,
    PAGES + "pool/problems/": 6,
    PAGES + "pool/problems/{problem}/": 7,
    PAGES + "quality/": 14,
    PAGES + "quality/experts/root/": 12,
    PAGES + "quality/rules/": 7,
    PAGES + "quality/timesheet/": 7,
    PAGES + "releases/": 8,
    PAGES + "review/": 7,
    PAGES + "review/labels/": 7,
    PAGES + "review/labels/{solution}/": 9,
    PAGES + "rounds/": 6,
    PAGES + "rounds/{round}/": 13,
    PAGES + "settings/audit-log/": 6,
    PAGES + "settings/guidelines/": 6,
    PAGES + "settings/webhooks/": 8,
    PAGES + "traces/": 10,
    PAGES + "traces/decontamination/": 9,
    PAGES + "traces/sampling/": 9,
    PAGES + "verifiers/": 6,
    PAGES + "verifying/": 10,
    PAGES + "verifying/audits/": 10,
    PAGES + "verifying/audits/{audit}/": 8,
    PAGES + "verifying/playground/": 10,
    PAGES + "verifying/votes/": 10,
    "/api/v1/audit-log/": 2,
    "/api/v1/jobs/{job}/curves/": 4,
    "/api/v1/jobs/{job}/log/": 4,
    "/api/v1/projects/": 2,
    "/api/v1/tokens/": 2,
    "/api/v1/users/": 2,
    API + "assessments/": 3,
    API + "assignments/": 3,
    API + "audit-log/": 3,
    API + "benchmarks/": 3,
    API + "comparisons/": 3,
    API + "critique-sets/": 3,
    API + "critique-sets/{set}/critiques/": 4,
    API + "disputes/": 3,
    API + "evaluations/": 3,
    API + "experts/root/": 9,
    API + "gold-reports/": 3,
    API + "guidelines/": 3,
    API + "imports/": 3,
    API + "invitations/": 3,
    API + "jobs/": 3,
    API + "learning/": 6,
    API + "learning/compare/?new=v0&old=base&split=bench": 6,
    API + "matches/": 3,
    API + "members/": 3,
    API + "models/": 3,
    API + "problems/": 3,
    API + "quality/": 11,
    API + "queues/": 4,
    API + "releases/": 3,
    API + "rounds/": 3,
    API + "rounds/{round}/cases/": 4,
    API + "solutions/": 3,
    API + "solutions/{solution}/labels/": 4,
    API + "summaries/": 3,
    API + "summaries/counts/": 6,
    API + "timesheet/": 5,
    API + "verifiers/": 3,
    API + "webhooks/": 3,
}
# The last word of each address that lists nothing.
NO_LISTS = {"advice", "connection", "critique-checks", "docs", "email", "endpoints", "estimate", "export"}
NO_LISTS |= {"forgot", "launch", "new-verifier", "original", "overview", "pace", "password", "progress"}
NO_LISTS |= {"rules", "schema", "settings", "sign-in", "solver", "status", "synthesize", "trace", "train"}
NO_LISTS |= {"training", "work"}


def test_no_list_is_missing_from_the_table():
    """An address that ends in an object's name or a file's is not taken for a list."""
    readable = {shape(route) for route, rules in TABLE.items() if "GET" in rules}
    lists = {one for one in readable if (last := re.search(r"/([\w-]+)/$", one)) and last[1] not in NO_LISTS}
    assert not lists - {shape(route.replace("algebra", "*")) for route in QUERIES}


def script(prompt, seed):
    return "Add them.\n---\nSo \\boxed{5}." if "THINKING" in prompt else boxed(int("AGAIN" in prompt))


class Lists:
    """`grow` adds a row to every list. The site admin is a member who labels, so one user sees them all."""

    def __init__(self, project, root, rest, run_jobs, server):
        self.project, self.root, self.rest, self.run_jobs, self.server = project, root, rest, run_jobs, server
        people.add_member(project, root, "expert")
        self.base = self.verifier = self.register("base")
        self.round = start_round(project)
        self.round.cases.all().delete()
        [self.solution] = add_solutions(project, 1, label=0)
        self.job = project.jobs.create(kind="test", state="succeeded")
        self.set = project.critique_sets.create(job=self.job, critic=self.base.model, kind="mirror")
        self.names = {"job": self.job.pk, "set": self.set.pk, "round": self.round.number}
        self.names |= {"solution": self.solution.pk, "problem": self.solution.problem_id}

    def register(self, name, **more):
        model = verifiers.register_model(self.project, name, self.server.name, [self.server.url])
        return verifiers.register_verifier(model, name, **more)

    def grow(self, n):
        self.verifier = self.register(f"v{n}", parent=self.verifier, prompt="AGAIN {{steps}}")
        self.project.jobs.filter(state="queued").update(state="paused")
        self.perform_jobs(n)
        self.label(n)
        self.administer(n)
        self.record_findings(n)
        # A job that waits shows more than one that has ended.
        self.project.jobs.filter(state="paused").update(state="queued")

    def perform_jobs(self, n):
        project, verifier = self.project, self.verifier
        add_solutions(project, 1, "bench", label=1)
        add_solutions(project, 1, "bench", label=-1)
        add_solutions(project, 1, problem=self.solution.problem.statement)
        add_solutions(project, 1, steps=(), response="<think>THINKING</think>So \\boxed{5}.")
        upload = imports.keep_upload(project, ContentFile(UPLOAD, "rows.jsonl"))
        imports.start_import(upload, imports.Options(skip_bad_rows=True, split="train"), self.root)
        for measured in project.verifiers.filter(name__in=["base", "v0", verifier.name]):
            evaluations.start_evaluation(measured, self.root, samples=1)
        self.names["audit"] = audits.start_audit(verifier, self.root, expert_sample=0, samples=1).pk
        votings.start_vote(verifier, self.root, split="train", samples=1)
        judgements.start_judgement(verifier, self.root, self.solution.spec(), samples=1)
        summaries.start_summaries(verifier.model)
        rollouts.start_sampling(verifier.model, samples=1, limit=1, split="bench")
        releases.start_release(project, f"v{n}", include_imported=True)
        assert not [job.error for job in self.run_jobs() if job.state != "succeeded"]

    def label(self, n):
        project = self.project
        users = [self.root, *(accounts.ensure_user(f"{name}-{n}") for name in ("ann", "bob", "cy"))]
        members = [people.add_member(project, user, "expert") for user in users]
        [gold] = add_gold(project, 1, gold_rate=0)
        members[1].assignments.create(solution=gold, kind="gold", state="broken", note="Unreadable.")
        experts = seat(self.rest, *users)
        # A case that is agreed, and one that is disputed without the site admin, who may then review it.
        for panel, votes in ((experts[:3], (1, 1, 2)), (experts[1:], (-1, 0, 3))):
            open_cases(self.round, [Pick(add_solutions(project, 1)[0].pk)])
            for expert, vote in zip(panel, votes, strict=True):
                expert.label(vote)
        calibration = start_round(project, strategy="calibration")
        experts[0].label(1)
        calibration.cases.update(state="compared", wanted=0)
        project.rounds.filter(pk=calibration.pk).update(
            state="done", verifier=self.base, trained=self.verifier
        )
        reviews.correct_label(users[1], self.solution, n, f"Step {n} is wrong.")

    def administer(self, n):
        project = self.project
        people.create_project(f"project-{n}")
        people.set_guidelines(project, f"Rule {n}")
        invitations.invite(project, "expert")
        webhooks.ping_webhook(webhooks.add_webhook(project, self.server.url, ["job.failed"]))
        helper = project.jobs.create(kind="test", parent=self.job)
        project.rounds.filter(trained=self.verifier).update(job=helper)
        project.audit_entries.create(actor="root", action="test", at=timezone.now())
        jobs.report_worker(f"worker-{n}", Queue.values)
        self.job.lines.create(text="A line.")
        self.job.lines.create(data={"phase": f"phase-{n}", "step": 1, "loss": 1})

    def record_findings(self, n):
        project, [solution] = self.project, add_solutions(self.project, 1)
        original = project.benchmarks.create(name=f"benchmark-{n}").problems.create(statement="1 + 1?")
        for side in ({"original": original}, {"twin": self.solution.problem}):
            project.matches.create(problem=solution.problem, how="exact", similarity=1, **side)
        job = project.jobs.create(kind="test", state="succeeded")
        project.critique_sets.create(job=job, critic=self.verifier.model, kind="mirror")
        self.set.critiques.create(solution=solution, fate="kept", text="Wrong.", verdict=0)
        sides = msgspec.to_builtins(Sides(9, 10, 9, 10))
        self.verifier.assessments.create(job=job, sides=sides, beta=0, tau=0)


@pytest.fixture
def lists(project, cast, rest, run_jobs, settings):
    # No worker falls silent between the two counts.
    settings.JOB_SILENCE_SECONDS = 3600
    with mock_server(script) as server:
        yield Lists(project, cast.root, rest, run_jobs, server)


def test_each_list_takes_its_number_of_queries_with_one_row_and_with_three(lists, cast, rest, pages):
    browser, client = pages(cast.root), rest(cast.root)

    def read_all():
        """Each list's queries, and its size in JSON objects or HTML tags."""
        counts, sizes = {}, {}
        for route in QUERIES:
            visitor, opening = (client, "{") if route.startswith("/api/") else (browser, "<")
            with CaptureQueriesContext(connection) as queries:
                reply = visitor.get(route.format(**lists.names))
            assert reply.status_code == 200, route
            counts[route], sizes[route] = len(queries), reply.text.count(opening)
        return counts, sizes

    lists.grow(0)
    for_one, small = read_all()
    lists.grow(1)
    lists.grow(2)
    for_three, large = read_all()
    assert not [route for route in QUERIES if small[route] >= large[route]], "These gained no row."
    found = {route: (for_one[route], for_three[route]) for route in QUERIES}
    wrong = [f"{route} takes {found[route]}" for route, n in QUERIES.items() if found[route] != (n, n)]
    assert not wrong, "\n".join(wrong)
