"""Start the site on a synthetic practice project, and take it through a real round.

Its data is in the folder demo/ inside the data folder, and a second start goes on where the first stopped.
"""

import secrets
import time
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.urls import reverse

from annotator.domain import practice
from annotator.domain.bench import releases
from annotator.domain.people import accounts
from annotator.domain.rounds import rounds
from annotator.domain.rounds.launching import launch_round
from annotator.local.services import serving
from annotator.management.base import MisstepCommand
from annotator.management.commands.round import follow_round
from annotator.management.following import follow
from annotator.models.people import Member, Project
from annotator.models.rounds import Round
from learning.types import MisstepError

FIRST_BUDGET, SECOND_BUDGET = 300, 30
RELEASE = "v1"
VISITOR_GRACE_SECONDS = 20


class Command(MisstepCommand):
    audited = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *, port: int, **_: Any) -> None:
        with serving(port) as services:
            self.visitor, password = (
                accounts.ensure_user("visitor", site_admin=True),
                secrets.token_urlsafe(9),
            )
            self.visitor.set_password(password)
            self.visitor.save()
            self.project = Project.objects.filter(
                slug=practice.SLUG
            ).first() or practice.create_practice_project(self.visitor)
            self.url = services.url
            self.say(f"The demo is at {self.link('project')}, with its data in {settings.HOME}")
            self.say(f"Sign in as visitor, with the password {password}")
            try:
                self.tour()
            except MisstepError as error:
                self.say(f"The demo's script has stopped, and the site stays up. {error}")
            services.keep_alive()

    def tour(self) -> None:
        self.say("Training a tiny verifier on synthetic solutions.")
        follow(self.project.jobs.earliest("pk"))
        first = self.open_round(1, FIRST_BUDGET)
        if first.state == Round.State.ANNOTATING:
            self.say(f"Three simulated experts label the {FIRST_BUDGET} cases of round 1.")
            self.simulate(practice.list_simulated(self.project))
            self.close_when_free(first)
        self.say("Retraining with RFT and DAPO, evaluating, and refreshing the pool.")
        follow_round(first)
        if found := first.report.get(Round.State.EVALUATING):
            self.say(
                f"Held-out ProcessBench F1 went from {found['old_bench_f1']:.1f} to {found['new_bench_f1']:.1f}. "
                f"{found['reason']}"
            )
        if not self.project.releases.exists():
            notes = "A demonstration: every solution is synthetic, and every label is its generator's."
            pending = releases.list_pending(self.project).first()
            follow(
                pending or releases.start_release(self.project, RELEASE, include_imported=True, notes=notes)
            )
        self.say(f"A release is ready at {self.link('release', RELEASE)}")
        self.open_round(2, SECOND_BUDGET)
        self.simulate(practice.list_simulated(self.project)[:2])
        self.say(f"Round 2 waits for you, with two seats of each case filled: {self.link('workbench')}")
        self.say("Ctrl-C stops everything.")

    def open_round(self, number: int, budget: int) -> Round:
        round = self.project.rounds.filter(number=number).first() or launch_round(
            self.project, budget, by=self.visitor
        )
        if round.state == Round.State.SCORING:
            self.say(f"Scoring the pool for round {number}.")
            follow_round(round)
        return round

    def simulate(self, experts: list[Member]) -> None:
        while sum(map(practice.simulate_answer, experts)):
            pass

    def close_when_free(self, round: Round) -> None:
        """The visitor may hold a seat of this round. They get a moment, but the round does not wait for them."""
        deadline = time.monotonic() + VISITOR_GRACE_SECONDS
        while round.state == Round.State.ANNOTATING:
            time.sleep(0.2)
            round.refresh_from_db()
            if time.monotonic() > deadline and round.state == Round.State.ANNOTATING:
                rounds.close_round(round)

    def link(self, page: str, *arguments: str) -> str:
        return self.url + reverse(page, args=[practice.SLUG, *arguments])

    def say(self, line: str) -> None:
        print(line, flush=True)
