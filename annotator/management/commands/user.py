"""Print a link that sets a user's password, creating the user if needed, or deactivate one."""

from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from annotator.domain.people import accounts
from annotator.domain.people.passwords import make_reset_path
from annotator.management.base import MisstepCommand


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        change = parser.add_mutually_exclusive_group()
        change.add_argument("--admin", action="store_true", help="make the user a site admin")
        change.add_argument("--deactivate", action="store_true", help="end their sessions and tokens")
        change.add_argument("--activate", action="store_true", help="let a deactivated user back in")
        parser.add_argument(
            "--port", type=int, default=settings.PORT, help="the site's port, if MISSTEP_URL is unset"
        )

    def handle(
        self, *, name: str, admin: bool, deactivate: bool, activate: bool, port: int, **_: Any
    ) -> None:
        if deactivate or activate:
            accounts.change_user(accounts.find_user(name), is_active=activate)
        if deactivate:
            self.stdout.write(f"{name} is deactivated. Their answers stay.")
            return
        path = make_reset_path(accounts.ensure_user(name, site_admin=admin))
        self.stderr.write(f"This link sets {name}'s password, once and within a day:", str)
        self.stdout.write((settings.SITE_URL or f"http://127.0.0.1:{port}") + path)
