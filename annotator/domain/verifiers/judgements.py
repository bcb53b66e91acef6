"""Verifying one solution that is not in the pool."""

import os
import threading
from contextlib import closing
from typing import Any

import msgspec
from django.contrib.auth.models import User

from annotator.domain.errors import Refused
from annotator.domain.jobs import jobs
from annotator.domain.jobs.runs import Run
from annotator.domain.verifiers.engines import open_verifier
from annotator.domain.verifiers.verifications import vary_reference
from annotator.models.jobs import Job
from annotator.models.verifiers import Verifier
from learning import types
from learning.engines import Engine, EngineError
from learning.judging import judge_solution
from learning.records import find_reasoning, limits, split_steps

PAUSES = (0.25, 1.0)

# Each call holds one of the web server's threads while the model writes. Experts need the others.
_slots = threading.BoundedSemaphore(int(os.environ.get("MISSTEP_VERIFY_SLOTS", 6)))


class Busy(Refused):
    status = 429


class Unreachable(Refused):
    status = 502


def read_solution(problem: str, steps: list[str], response: str = "", **reference: str) -> types.Solution:
    """A response is split into steps. Of a chain of thought, only the closing summary is read."""
    if steps and response:
        raise Refused("Give steps or a response, not both.", field="response")
    trace = find_reasoning(response)
    if trace.tagged and not trace.closing:
        raise Refused("The response holds nothing after its thinking.", field="response")
    own = tuple(steps or split_steps(trace.closing or trace.reasoning))
    if not 1 <= len(own) <= limits.STEPS:
        raise Refused(
            f"A solution has from 1 to {limits.STEPS:,} steps.", field="response" if response else "steps"
        )
    return types.Solution(problem, own, **reference)


def judge_now(verifier: Verifier, solution: types.Solution, **options: Any) -> dict[str, Any]:
    """For a verifier behind an endpoint. Nothing is stored, since an RL run asks about each solution once."""
    from learning.engines.server import ServerEngine

    if not _slots.acquire(timeout=1):
        raise Busy("Too many solutions are being verified at once. Try again shortly.")
    try:
        with closing(ServerEngine(verifier.model.spec(), pauses=PAUSES)) as engine:
            return _judge(engine, verifier, solution, **options)
    except EngineError as error:
        raise Unreachable(str(error)) from None
    finally:
        _slots.release()


def start_judgement(verifier: Verifier, by: User, solution: types.Solution, **options: Any) -> Job:
    return jobs.enqueue(
        perform_judgement,
        verifier.project,
        kind="verify",
        queue=verifier.model.queue,
        by=by,
        verifier_id=verifier.pk,
        solution=msgspec.to_builtins(solution),
        **options,
    )


def perform_judgement(run: Run, verifier_id: int, solution: dict[str, Any], **options: Any) -> dict[str, Any]:
    verifier = Verifier.objects.select_related("model").get(pk=verifier_id)
    with open_verifier(run, verifier) as engine:
        return _judge(engine, verifier, msgspec.convert(solution, types.Solution), **options)


def _judge(engine: Engine, verifier: Verifier, solution: types.Solution, **options: Any) -> dict[str, Any]:
    """A reference that the caller gives is shown, and none is needed."""
    spec = vary_reference(verifier, bool(solution.reference_answer or solution.reference_solution))
    judgement = judge_solution(engine, spec, solution, **options)
    verdicts = [verification.verdict for verification in judgement.verifications]
    steps = [
        {"text": text, "votes": verdicts.count(i) if spec.kind == "opv" else 0}
        for i, text in enumerate(solution.steps)
    ]
    passes = verdicts.count(types.CORRECT)
    return {"verifier": verifier.name, "passes": passes, "steps": steps, **msgspec.to_builtins(judgement)}
