"""A project that holds one of everything that an address can name."""

from contextlib import contextmanager

import msgspec
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from annotator.domain.bench import releases
from annotator.domain.corpus import imports, summaries
from annotator.domain.corpus.corpus import add_records
from annotator.domain.jobs import webhooks
from annotator.domain.people import accounts, invitations, passwords
from annotator.domain.verifiers import audits, evaluations, verifier_exports, verifiers, votings
from learning.mirror.balance import Sides
from learning.records import Record
from tests.factories import add_solutions
from tests.labeling import seat, start_round, vote
from tests.scripted import boxed, mock_server

SECRET = "sk-never-shown"
UPLOAD = b'{"problem": "What is 1 + 1?", "steps": ["2"]}\n{"problem": "No steps", "steps": 7}\n'


def _script(prompt, seed):
    return "Add them.\n---\nSo \\boxed{5}." if "THINKING" in prompt else boxed(1)


@contextmanager
def build_world(project, cast, rest, run_jobs):
    """Yields each object's name or id. Ann holds the assignment and the token, and the key is SECRET."""
    with mock_server(_script, key=SECRET) as server:
        model = verifiers.register_model(project, "served", server.name, [server.url], SECRET)
        names = {
            "slug": project.slug,
            "model": model.name,
            "jsonl": "jsonl",
            "findings": "findings",
            "shape": "stepwise",
        }
        names |= _run_jobs(project, cast, model, run_jobs) | _label(project, cast, rest)
        names |= _critique(project, cast, model, names["solution"])
        benchmark = project.benchmarks.create(name="held-out")
        original = benchmark.problems.create(statement="What is 1 + 1?")
        match = project.matches.create(
            problem_id=names["problem"], original=original, how="exact", similarity=1
        )
        invitation, secret = invitations.invite(project, "expert")
        yield names | {
            "benchmark": benchmark.pk,
            "match": match.pk,
            "invitation": invitation.pk,
            "secret": secret,
            "webhook": webhooks.add_webhook(project, f"{server.url}/{SECRET}", ["job.failed"]).pk,
            "upload": imports.keep_upload(project, ContentFile(UPLOAD, "rows.jsonl")).pk,
            "token": accounts.create_token(cast.ann)[0].pk,
            "username": cast.cy.username,
            **dict(zip(("uid", "reset"), passwords.make_reset_path(cast.dee).split("/")[2:4], strict=True)),
        }


def _run_jobs(project, cast, model, run_jobs):
    old, new = (verifiers.register_verifier(model, name) for name in ("old", "new"))
    [solution] = add_solutions(project, 1, "bench", label=1)
    add_solutions(project, 1, "validation", label=1)
    add_solutions(project, 1)
    [trace] = add_solutions(project, 1, steps=(), response="<think>THINKING</think>So \\boxed{5}.")
    rivals = [
        Record(problem="2 + 3?", steps=("Add.", f"\\boxed{{{n}}}"), reference_answer="5") for n in (4, 5)
    ]
    add_records(project, rivals, split="bench")
    upload = imports.keep_upload(project, ContentFile(UPLOAD, "rows.jsonl"))
    started = {
        "import": imports.start_import(upload, imports.Options(skip_bad_rows=True)),
        "audit": audits.start_audit(new, None, expert_sample=0),
        "vote": votings.start_vote(new, None),
        "job": evaluations.start_evaluation(new, None),
    }
    evaluations.start_evaluation(old, None)
    summaries.start_summaries(model)
    releases.start_release(project, "v1", include_imported=True)
    assert not [job.error for job in run_jobs() if job.state != "succeeded"]
    project.summaries.update(drawn_for=cast.reviewer, drawn_at=timezone.now())
    project.jobs.create(kind=verifier_exports.KIND, params={"name": new.name}, state="succeeded")
    default_storage.save(f"{verifier_exports.stored_folder(new)}/README.md", ContentFile(b"A card."))
    return {name: job.pk for name, job in started.items()} | {
        "verifier": new.name,
        "evaluation": new.evaluations.get().pk,
        "release": "v1",
        "solution": solution.pk,
        "problem": solution.problem_id,
        "summary": trace.pk,
    }


def _label(project, cast, rest):
    ann, *others = seat(rest, cast.ann, cast.bob, cast.cy, cast.dee)
    case = vote(project, others, -1, 0, 3)
    compared = start_round(project, strategy="calibration").cases.get()
    ann.label(1)
    project.cases.filter(pk=compared.pk).update(state="compared", wanted=1)
    round = start_round(project, response="The whole text.")
    return {"case": case.pk, "comparison": compared.pk, "round": round.number, "assignment": ann.claim()}


def _critique(project, cast, model, solution_id):
    job = project.jobs.create(kind="test", state="succeeded")
    critiques = project.critique_sets.create(job=job, critic=model, kind="mirror")
    held = {"sampled": True, "checker": cast.ann, "held_at": timezone.now()}
    critique = critiques.critiques.create(
        solution_id=solution_id, fate="kept", text="Wrong.", verdict=0, **held
    )
    sides = msgspec.to_builtins(Sides(9, 10, 9, 10))
    assessment = model.verifiers.first().assessments.create(job=job, sides=sides, beta=0, tau=0)
    return {"set": critiques.pk, "critique": critique.pk, "assessment": assessment.pk}
