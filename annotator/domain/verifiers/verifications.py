"""Stored verifications: by verifier, a hash of the rendered prompt and settings, and sample number."""

from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import Any
from uuid import UUID

from msgspec.structs import replace

from annotator.models.verifications import VerificationBatch
from annotator.models.verifiers import Verifier
from learning import types
from learning.engines.storing import Stored, load_samples, storage_key
from learning.prompts import render_prompt
from learning.verdicts import read_verification


class VerificationStore:
    def __init__(
        self, verifier: Verifier, writing: Callable[[], AbstractContextManager[None]] = nullcontext
    ) -> None:
        self._verifier, self._writing = verifier, writing

    def load(self, keys: Collection[bytes]) -> Iterable[Stored]:
        rows = VerificationBatch.objects.filter(
            verifier=self._verifier, key__in=[UUID(bytes=key) for key in keys]
        ).order_by("pk")
        columns: Iterable[Any] = rows.values_list("key", "first", "texts", "finishes", "tokens")
        for key, first, texts, finishes, tokens in columns:
            yield Stored(key.bytes, first, list(map(types.Completion, texts, finishes, tokens)))

    def save(self, batches: list[Stored]) -> None:
        if not batches:
            return
        with self._writing():
            VerificationBatch.objects.bulk_create(
                VerificationBatch(
                    verifier_id=self._verifier.pk,
                    key=UUID(bytes=key),
                    first=first,
                    texts=[completion.text for completion in completions],
                    finishes=[completion.finish for completion in completions],
                    tokens=[completion.tokens for completion in completions],
                )
                for key, first, completions in batches
            )


def list_verifications(
    verifier: Verifier, solution: types.Solution, with_reference: bool | None = None
) -> list[types.Verification]:
    """What the verifier has said so far about this solution. No expert may be shown it."""
    # Not `verifier.spec()`, which may fetch the weights.
    shown = verifier.with_reference if with_reference is None else with_reference
    kind: types.Kind = "mirror" if verifier.kind == Verifier.Kind.MIRROR else "opv"
    spec = types.Verifier(types.Model(""), kind, verifier.prompt, types.Sampling(**verifier.sampling), shown)
    key = storage_key(render_prompt(spec, solution), spec.sampling)
    samples = load_samples(VerificationStore(verifier), [key])[key]
    return [read_verification(samples[i], i, len(solution.steps), spec.kind) for i in sorted(samples)]


def vary_reference(verifier: Verifier, with_reference: bool | None) -> types.Verifier:
    """The verifier, shown the reference or not. None leaves it as it was registered."""
    spec = verifier.spec()
    return spec if with_reference is None else replace(spec, with_reference=with_reference)


def prune_verifications(before: datetime) -> int:
    """Delete old outputs. Pool scores, evaluations and findings stay; a later need samples afresh."""
    return VerificationBatch.objects.filter(created_at__lt=before).delete()[0]
