"""Links that set a password, once and within a day."""

import logging

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core.cache import cache
from django.core.mail import send_mail
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from annotator.domain.errors import Conflict

SECONDS_BETWEEN_EMAILS = 300
EMAIL = """Someone asked to reset the password of {user} on Misstep. To choose a new one, open this link within a day:

{link}

If that was not you, do nothing. Your password stays as it is.
"""
logger = logging.getLogger(__name__)


def make_reset_path(user: User) -> str:
    """It is signed over the present password, so it stops working as soon as that changes."""
    if not user.is_active:
        raise Conflict(f"{user} is deactivated. Activate the account first.")
    key = urlsafe_base64_encode(str(user.pk).encode())
    return reverse("reset", args=[key, default_token_generator.make_token(user)])


def can_email_links() -> bool:
    """A link's address comes from the settings, never from a Host header that a stranger wrote."""
    return bool(settings.SENDS_EMAIL and settings.SITE_URL)


def email_reset_link(address: str) -> None:
    """Whatever happens, the asker is told the same, and so learns nothing of who has an account."""
    for user in User.objects.filter(email__iexact=address, is_active=True):
        if cache.add(f"reset-{user.pk}", True, SECONDS_BETWEEN_EMAILS):
            body = EMAIL.format(user=user, link=settings.SITE_URL + make_reset_path(user))
            try:
                send_mail("Reset your Misstep password", body, None, [user.email])
            except OSError as error:
                logger.error("The email server did not take a password link: %s", error)
