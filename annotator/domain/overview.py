"""Where a project stands: its first steps, what is in its way, and the one thing to do next."""

from urllib.parse import urlencode

from django.db.models import Q
from django.urls import NoReverseMatch, reverse
from msgspec import Struct

from annotator.domain.endpoints import find_unreachable
from annotator.domain.launching import find_candidates
from annotator.domain.staffing import labellers, stuck_cases
from annotator.domain.tallies import Tally, count_labels
from annotator.domain.workers import check_queues
from annotator.models.corpus import Split
from annotator.models.jobs import Job
from annotator.models.labeling import Case
from annotator.models.people import Project
from annotator.models.rounds import Round
from learning.agreement import SEATS
from learning.planning import SMALLEST_VALIDATION
from learning.promotion import MIN_OF_EACH_KIND

State = Round.State


class Advice(Struct, frozen=True):
    """`action` names the link to `url`. A blocker that `halts` the loop comes before any other step."""

    code: str
    title: str
    text: str
    action: str
    url: str
    halts: bool = False
    done: bool = False


class Overview(Struct, frozen=True):
    next_action: Advice
    blockers: list[Advice]
    first_steps: list[Advice]
    labels: dict[str, int]
    open_rounds: list[int]


def list_open_rounds(project: Project) -> list[Round]:
    rounds = project.rounds.exclude(state__in=[State.DONE, State.CANCELLED])
    return list(rounds.select_related("job").order_by("number"))


def survey_project(project: Project, rounds: list[Round]) -> Overview:
    """`rounds` are its open ones."""
    labels, experts = count_labels(project), labellers(project).count()
    steps = _list_first_steps(project, labels, experts)
    blockers = [
        *_find_stopped_rounds(project, rounds),
        *_find_missing_workers(project),
        *_find_people_needed(project, rounds, experts),
        *_find_missing_validation(project, rounds, labels[Split.VALIDATION]),
    ]
    halting = next((blocker for blocker in blockers if blocker.halts), None)
    return Overview(
        halting or _choose_next(project, rounds, steps),
        blockers,
        steps,
        {split: tally.total for split, tally in labels.items()},
        [round.number for round in rounds],
    )


def _url(project: Project, name: str, **query: object) -> str:
    try:
        return reverse(name, args=[project.slug]) + (f"?{urlencode(query)}" if query else "")
    except NoReverseMatch:
        return "/"


def _list_first_steps(project: Project, labels: dict[str, Tally], experts: int) -> list[Advice]:
    def step(code: str, title: str, text: str, action: str, done: bool, page: str, **query: object) -> Advice:
        return Advice(code, title, text, action, _url(project, page, **query), done=done)

    trained = project.rounds.filter(purpose=Split.TRAIN, state=State.DONE).exclude(strategy="calibration")
    return [
        step(
            *("import", "Import solutions", "A file of problems with solutions in steps, or raw traces."),
            *("Import a file", project.solutions.exists(), "imports"),
        ),
        step(
            *(
                "invite",
                "Invite three experts",
                f"Each case needs {SEATS} people. The project has {experts}.",
            ),
            *("Invite experts", experts >= SEATS, "people"),
        ),
        step(
            *(
                "register",
                "Register a verifier",
                "A site admin names a model, or an endpoint that serves one.",
            ),
            *("Register a verifier", project.current_verifier_id is not None, "verifiers"),
        ),
        step(
            *(
                "validate",
                "Label a validation set",
                "It decides whether a newly trained verifier is promoted.",
            ),
            *("Launch a validation round", min(labels[Split.VALIDATION]) >= MIN_OF_EACH_KIND, "launch"),
            purpose=Split.VALIDATION,
            budget=SMALLEST_VALIDATION,
        ),
        step(
            *(
                "train",
                "Run a training round",
                "Experts label what the verifier is least sure of, and it learns.",
            ),
            *("Launch a round", trained.exists(), "launch"),
        ),
        step(
            *("bench", "Label the benchmark", "A random sample that nothing is ever trained on."),
            *("Launch a benchmark round", labels[Split.BENCH].total > 0, "launch"),
            purpose=Split.BENCH,
        ),
        step(
            *("release", "Publish a release", "A frozen, checksummed version of the benchmark, to download."),
            *("Make a release", project.releases.exists(), "releases"),
        ),
    ]


def _choose_next(project: Project, rounds: list[Round], steps: list[Advice]) -> Advice:
    if job := project.jobs.filter(kind="import", state__in=["queued", "running"]).first():
        return Advice(
            "importing",
            "An import is running",
            "Its solutions arrive together.",
            "Follow it",
            job.get_absolute_url(),
        )
    if busy := next((round for round in rounds if round.state in (State.SCORING, State.ANNOTATING)), None):
        doing = "Experts are labelling" if busy.state == State.ANNOTATING else "Cases are being chosen for"
        text = "It goes on by itself, and needs nothing of you now."
        return Advice(
            "wait", f"{doing} round {busy.number}", text, "Follow the round", busy.get_absolute_url()
        )
    if undecided := _find_undecided_promotion(project):
        return undecided
    for step in steps:
        if not (step.done or (step.code == "train" and rounds) or _has_nothing_to_queue(project, step)):
            return step
    if not find_candidates(project, Split.TRAIN, traces=True).exists():
        text = "Every training solution is labelled or queued."
        return Advice("import", "Import more solutions", text, "Import a file", _url(project, "imports"))
    text = (
        "The verifier is still at work, and experts need not wait for it." if rounds else "No round is open."
    )
    return Advice("launch", "Launch the next round", text, "Launch a round", _url(project, "launch"))


def _has_nothing_to_queue(project: Project, step: Advice) -> bool:
    """A step whose launch would be refused is no next action."""
    if step.code == "release":
        return not project.labels.filter(current=True, solution__problem__split=Split.BENCH).exists()
    split = {"validate": Split.VALIDATION, "train": Split.TRAIN, "bench": Split.BENCH}.get(step.code)
    return split is not None and not find_candidates(project, split, traces=True).exists()


def _find_undecided_promotion(project: Project) -> Advice | None:
    """The rule had too few labels to judge the last round's verifier, and no round has been launched since."""
    last = project.rounds.select_related("trained").order_by("number").last()
    decision = last.report.get(State.EVALUATING, {}) if last else {}
    if not (last and last.trained and decision.get("reason", "").startswith("Left for an admin")):
        return None
    if project.current_verifier_id != last.trained.parent_id:
        return None
    return Advice(
        "promote", f"Decide on {last.trained}", decision["reason"], "See the round", last.get_absolute_url()
    )


def _find_stopped_rounds(project: Project, rounds: list[Round]) -> list[Advice]:
    found = []
    for round in rounds:
        url = round.get_absolute_url()
        if round.job and round.job.state == Job.State.FAILED:
            found.append(
                Advice(
                    "failed",
                    f"{round} failed while {round.state}",
                    round.job.error,
                    "See why, and retry",
                    url,
                    True,
                )
            )
        elif round.paused or (round.job and round.job.resumable):
            text = (round.job and round.job.error) or "It waits until an admin resumes it."
            found.append(Advice("paused", f"{round} is paused", text, "Open the round", url, True))
    return found


def _find_missing_workers(project: Project) -> list[Advice]:
    queues = check_queues(project)
    unserved = [own.queue for own in queues if own.queued and not own.workers]
    if not any(own.workers for own in queues):
        title = "No worker is running"
    elif unserved:
        title = f"No worker serves the {' or '.join(unserved)} queue"
    else:
        return []
    text = "Jobs wait for one. On the server, run “misstep worker”."
    return [Advice("no_worker", title, text, "See the workers", _url(project, "jobs"), bool(unserved))]


def _find_people_needed(project: Project, rounds: list[Round], experts: int) -> list[Advice]:
    found, people, disputes = [], _url(project, "people"), _url(project, "disputes")
    labelling = any(round.state in (State.SCORING, State.ANNOTATING) for round in rounds)
    if labelling and experts < SEATS:
        text = f"Each case needs {SEATS} different experts, and the project has {experts}."
        found.append(Advice("few_experts", "Too few experts", text, "Invite experts", people, True))
    elif labelling and (stuck := stuck_cases(project).count()):
        text = "Too few people are left who can take them. Add an expert, or have a reviewer decide."
        found.append(Advice("stuck", f"{_cases(stuck)} stuck", text, "See them", f"{disputes}?queue=stuck"))
    if waiting := project.cases.filter(Q(state__in=Case.IN_REVIEW) | Q(reported=True)).count():
        text = "A dispute gives no label until it is decided."
        found.append(
            Advice("disputes", f"{_cases(waiting)} waiting for a reviewer", text, "Review", disputes)
        )
    return found


def _cases(count: int) -> str:
    return "1 case is" if count == 1 else f"{count:,} cases are"


def _find_missing_validation(project: Project, rounds: list[Round], labels: Tally) -> list[Advice]:
    coming = any(round.purpose == Split.VALIDATION for round in rounds)
    if min(labels) >= MIN_OF_EACH_KIND or coming or not project.rounds.filter(train=True).exists():
        return []
    title = "Too few validation labels" if labels.total else "No validation labels"
    text = (
        f"A new verifier is promoted by rule only with {MIN_OF_EACH_KIND} faulty and {MIN_OF_EACH_KIND} correct "
        f"ones. There are {labels.faulty} and {labels.correct}."
    )
    url = _url(project, "launch", purpose=Split.VALIDATION, budget=SMALLEST_VALIDATION)
    return [Advice("no_validation", title, text, "Launch a validation round", url)]


def find_dead_endpoints(project: Project) -> list[Advice]:
    """Of the models that the next round would call. It asks each server, and so may take seconds."""
    in_use = Q(verifiers=project.current_verifier_id or 0) | Q(
        name=project.round_settings.get("summarizer", "")
    )
    return [
        Advice(
            "endpoint_down",
            f"An endpoint of {model} is down",
            trouble,
            "See the models",
            _url(project, "verifiers"),
        )
        for model in project.language_models.filter(in_use).distinct()
        for trouble in find_unreachable(model)
    ]
