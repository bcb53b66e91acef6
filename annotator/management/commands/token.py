"""Print a new API token for a user, who is created if needed."""

from typing import Any

from django.core.management.base import CommandParser

from annotator.domain.people.accounts import create_token, ensure_user
from annotator.management.base import MisstepCommand
from annotator.models.people import Token


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--admin", action="store_true", help="make the user a site admin")
        parser.add_argument("--scope", choices=Token.Scope.values, default=Token.Scope.FULL)

    def handle(self, *, name: str, admin: bool, scope: str, **_: Any) -> None:
        _token, secret = create_token(ensure_user(name, site_admin=admin), "command line", scope)
        self.stdout.write(secret)
