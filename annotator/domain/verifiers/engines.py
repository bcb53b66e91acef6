"""How a job reaches a model: with its tokens recorded, its cap held, and its pilot's estimate logged."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from django.db.models import F, Sum

from annotator.domain.jobs.runs import Paused, Run
from annotator.domain.verifiers.verifications import VerificationStore
from annotator.models.jobs import Job
from annotator.models.verifiers import LanguageModel, Verifier
from learning.engines import Engine, Halted, Meter, Reply, Request, open_engine
from learning.engines.storing import StoringEngine

_loaders: dict[int, Callable[[], Engine]] = {}


class _JobEngine:
    """Loads the model at the first request, so that work with everything stored loads nothing."""

    def __init__(self, run: Run, model: LanguageModel, planned_samples: int) -> None:
        self._run, self._model, self._planned = run, model, planned_samples
        self.meter: Meter | None = None
        self._recorded = 0

    @property
    def capacity(self) -> int:
        return self.meter.capacity if self.meter else 256

    def submit(self, request: Request) -> None:
        self.meter = self.meter or Meter(
            _loaders[self._model.pk](),
            count_allowance(self._run.job),
            planned_samples=self._planned,
            pilot_only=self._run.job.pilot,
            on_estimate=lambda estimate: self._run.log(f"By the pilot, {self._model} will write {estimate}."),
        )
        self.meter.submit(request)

    def collect(self) -> list[Reply]:
        assert self.meter
        job = self._run.job
        replies = self.meter.collect()
        spent, self._recorded = (
            self.meter.usage.output_tokens - self._recorded,
            self.meter.usage.output_tokens,
        )
        with self._run.writing():
            # The parent first, in the order in which cancelling locks the two.
            if job.parent_id:
                Job.objects.filter(pk=job.parent_id).update(tokens=F("tokens") + spent)
            Job.objects.filter(pk=job.pk).update(tokens=F("tokens") + spent)
        return replies


@contextmanager
def keep_loaded(model: LanguageModel) -> Iterator[None]:
    """Load the model at most once in this block, however often it is opened. A large one takes minutes."""
    with ExitStack() as stack:
        if model.pk not in _loaders:
            _loaders[model.pk] = cache(lambda: stack.enter_context(open_engine(model.spec())))
            stack.callback(_loaders.pop, model.pk)
        yield


@contextmanager
def open_model(run: Run, model: LanguageModel, planned_samples: int = 0) -> Iterator[Engine]:
    """An engine that pauses the job at its cap. The pilot's estimate is for `planned_samples` outputs."""
    with keep_loaded(model):
        engine = _JobEngine(run, model, planned_samples)
        try:
            yield engine
        except Halted as halt:
            if engine.meter and engine.meter.piloted:
                with run.writing():
                    Job.objects.filter(pk=run.job.pk).update(pilot=False)
            raise Paused(str(halt)) from None
        finally:
            if engine.meter:
                run.log(f"{model}: {engine.meter.usage}.")


@contextmanager
def open_verifier(run: Run, verifier: Verifier, planned_samples: int = 0) -> Iterator[StoringEngine]:
    """As `open_model`, and each verification is stored and never paid for again."""

    @contextmanager
    def storing() -> Iterator[None]:
        with run.writing():
            yield
            # What is stored is progress, even where no share of the whole can yet be called done.
            Job.objects.filter(pk=run.job.pk).update(fruitless_attempts=0)

    with open_model(run, verifier.model, planned_samples) as metered:
        engine = StoringEngine(metered, VerificationStore(verifier, storing))
        yield engine
        if engine.reused:
            run.log(f"{verifier}: {engine.reused:,} stored verifications were reused.")


def count_allowance(job: Job) -> int | None:
    """The output tokens that a job may still spend itself: what is not spent, and not lent to a helper."""
    # Helpers first: whatever one spends between the two queries is then counted twice, never missed.
    helpers = job.children.filter(state__in=[Job.State.QUEUED, Job.State.RUNNING])
    lent = helpers.aggregate(tokens=Sum(F("token_cap") - F("tokens"), default=0))["tokens"]
    cap, spent = Job.objects.values_list("token_cap", "tokens").get(pk=job.pk)
    return None if cap is None else max(0, cap - spent - lent)
