"""Users and their API tokens."""

import hashlib
import secrets

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from annotator.domain.errors import Conflict, NotFound, Refused
from annotator.domain.lookups import Lookup
from annotator.models.people import Token

TOKEN = Lookup(Token, "user", "own.digest = %s AND other.is_active")


def digest(secret: str) -> str:
    """Our secrets are long and random, so a fast hash protects them as well as a slow one."""
    return hashlib.sha256(secret.encode()).hexdigest()


def ensure_user(username: str, *, site_admin: bool = False) -> User:
    """A user made here has no password, and so cannot sign in until one is set."""
    try:
        User(username=username).clean_fields(exclude=["password"])
    except ValidationError as error:
        raise Refused(" ".join(error.messages), field="username") from error
    user, _ = User.objects.get_or_create(username=username, defaults={"password": make_password(None)})
    if site_admin:
        change_user(user, is_superuser=True)
    return user


def find_user(username: str) -> User:
    user = User.objects.filter(username=username).first()
    if user is None:
        raise Refused(f"There is no user “{username}”. Invite them by link instead.", field="username")
    return user


@transaction.atomic
def change_user(user: User, *, by: User | None = None, **flags: bool) -> None:
    """Set `is_active` or `is_superuser`. A deactivated user's sessions stop working, and their tokens go."""
    if by == user and not all(flags.values()):
        raise Conflict("You cannot lock yourself out. Ask another site admin.")
    for name, value in flags.items():
        setattr(user, name, value)
    user.save(update_fields=list(flags))
    if not user.is_active:
        user.tokens.all().delete()


def create_token(user: User, name: str = "", scope: str = Token.Scope.FULL) -> tuple[Token, str]:
    """The secret is returned this once, and cannot be recovered."""
    secret = f"mst_{secrets.token_urlsafe(32)}"
    return Token.objects.create(user=user, name=name, scope=scope, digest=digest(secret)), secret


def find_token(secret: str) -> Token | None:
    return TOKEN.find(digest(secret))


def revoke_token(user: User, token_id: int) -> None:
    deleted, _ = user.tokens.filter(pk=token_id).delete()
    if not deleted:
        raise NotFound(f"You have no token {token_id}.")
