"""All that the overview may tell an admin. `overview` decides which applies."""

from typing import Any

from django.urls import reverse
from msgspec import Struct

from annotator.models.people import Project
from learning.agreement import SEATS
from learning.planning import SMALLEST_VALIDATION
from learning.promotion import MIN_OF_EACH_KIND

LAUNCH_VALIDATION = ("Launch a validation round", f"launch?purpose=validation&budget={SMALLEST_VALIDATION}")

# A title, a text, the link's name, and the page that it leads to. With no page, it leads to `subject`.
# fmt: off
WORDS = {
    "import": ("Import solutions", "A file of problems with solutions in steps, or raw traces.",
               "Import a file", "imports"),
    "invite": ("Invite three experts", f"Each case needs {SEATS} people. The project has {{experts}}.",
               "Invite experts", "people"),
    "register": ("Register a verifier", "A site admin names a model, or an endpoint that serves one.",
                 "Register a verifier", "verifiers"),
    "validate": ("Label a validation set", "It decides whether a newly trained verifier is promoted.",
                 *LAUNCH_VALIDATION),
    "train": ("Run a training round", "Experts label what the verifier is least sure of, and it learns.",
              "Launch a round", "launch"),
    "bench": ("Label the benchmark", "A random sample that nothing is ever trained on.",
              "Launch a benchmark round", "launch?purpose=bench"),
    "release": ("Publish a release", "A frozen, checksummed version of the benchmark, to download.",
                "Make a release", "releases"),

    "importing": ("An import is running", "Its solutions arrive together, when it ends.", "Follow it", ""),
    "scoring": ("Cases are being chosen for round {subject.number}", "Experts get them as soon as that is done.",
                "Follow the round", ""),
    "annotating": ("Experts are labelling round {subject.number}", "It moves on by itself after the last case.",
                   "Follow the round", ""),
    "promote": ("Decide on {subject.trained}", "{reason}", "See the round", ""),
    "import_more": ("Import more solutions", "Every training solution is labelled or queued.",
                    "Import a file", "imports"),
    "launch": ("Launch the next round", "No case waits for the experts. They need not wait for training to end.",
               "Launch a round", "launch"),

    "failed": ("{subject} failed while {subject.state}", "{subject.job.error}", "See why, and retry", ""),
    "paused": ("{subject} is paused", "{reason}", "Open the round", ""),
    "job_stopped": ("{subject} has stopped", "{subject.error}", "Open the job", ""),
    "no_worker": ("No worker {lack}", "Jobs wait for one. On the server, run “misstep worker”.",
                  "See the workers", "jobs"),
    "few_experts": ("Too few experts", f"Each case needs {SEATS} different experts, and the project has {{experts}}.",
                    "Invite experts", "people"),
    "stuck": ("{cases} stuck", "Too few people are left for the free seats. Add an expert, or have a reviewer decide.",
              "Review", "disputes?queue=stuck"),
    "disputes": ("{cases} waiting for a reviewer", "A dispute gives no label until it is decided.",
                 "Review", "disputes"),
    "no_validation": ("Too few validation labels",
                      f"Promotion by rule needs {MIN_OF_EACH_KIND} faulty and {MIN_OF_EACH_KIND} correct ones. "
                      "There are {labels.faulty} and {labels.correct}.", *LAUNCH_VALIDATION),
    "endpoint_down": ("An endpoint of {model} is down", "{reason}", "See the verifiers", "verifiers"),
}
# fmt: on


class Advice(Struct, frozen=True):
    """`action` names the link to `url`. A blocker that `halts` the loop comes before any other step."""

    code: str
    title: str
    text: str
    action: str
    url: str
    halts: bool = False
    done: bool = False


def advise(
    project: Project, code: str, subject: Any = None, *, halts: bool = False, done: bool = False, **facts: Any
) -> Advice:
    title, text, action, page = WORDS[code]
    name, mark, query = page.partition("?")
    url = reverse(name, args=[project.slug]) + mark + query if page else subject.get_absolute_url()
    facts["subject"] = subject
    return Advice(code, title.format(**facts), text.format(**facts), action, url, halts, done)
