"""Run the database, the site and the workers on this machine, until Ctrl-C."""

from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.urls import reverse

from annotator.domain.people.invitations import invite_first_admin
from annotator.local.services import serving
from annotator.management.base import MisstepCommand


class Command(MisstepCommand):
    audited = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=settings.PORT)

    def handle(self, *, port: int, **_: Any) -> None:
        with serving(port) as services:
            print(f"Misstep is at {services.url}, with its data in {settings.HOME}", flush=True)
            if secret := invite_first_admin():
                link = services.url + reverse("join", args=[secret])
                print(f"Create the first admin with this one-time link: {link}", flush=True)
            services.keep_alive()
