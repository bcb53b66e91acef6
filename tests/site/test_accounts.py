"""Signing in, password links and the site admin's list of users."""

import io
import re

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client

from annotator.domain.people import passwords

OLD, NEW = "plum-lantern-47", "birch-compass-83"


@pytest.fixture(autouse=True)
def ann(cast, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    cast.ann.email = "ann@example.org"
    cast.ann.set_password(OLD)
    cast.ann.save()
    return cast.ann


def sign_in(password, **headers):
    return Client().post("/sign-in/", {"username": "ann", "password": password}, headers=headers).status_code


def follow_link(link):
    """Whether the link let its holder set a new password."""
    client = Client()
    form = client.get(link, follow=True)
    return (
        client.post(form.request["PATH_INFO"], {"new_password1": NEW, "new_password2": NEW}).status_code
        == 302
    )


def test_ten_wrong_passwords_pause_signing_in_until_the_password_is_reset(ann):
    assert [sign_in("guess") for _ in range(10)] == [200] * 9 + [429]
    assert sign_in(OLD) == 429
    assert follow_link(passwords.make_reset_path(ann))
    assert sign_in(NEW) == 302


def test_behind_a_proxy_a_guesser_locks_out_only_their_own_address_whatever_they_forge(settings):
    settings.BEHIND_PROXY = True
    tries = [sign_in("guess", x_forwarded_for=f"192.0.2.{n}, 203.0.113.9") for n in range(10)]
    assert tries[-1] == 429
    assert sign_in(OLD, x_forwarded_for="198.51.100.7") == 302


def test_with_no_proxy_a_forwarded_address_is_not_believed():
    assert [sign_in("guess", x_forwarded_for=f"192.0.2.{n}") for n in range(10)][-1] == 429


def test_an_emailed_link_names_the_site_works_once_and_ends_other_sessions(ann, pages, settings, mailoutbox):
    settings.SENDS_EMAIL, settings.SITE_URL = True, "http://misstep.example.org"
    elsewhere = pages(ann)
    addresses = ["ANN@example.org", "ann@example.org", "nobody@example.org"]
    replies = [Client().post("/forgot/", {"email": address}, follow=True) for address in addresses]
    assert all("a link is on its way" in reply.text for reply in replies)
    [email] = mailoutbox
    link = re.search(r"http://misstep\.example\.org(/\S+)", email.body)[1]
    assert email.to == ["ann@example.org"]
    assert follow_link(link) and not follow_link(link)
    assert (sign_in(OLD), sign_in(NEW)) == (200, 302)
    assert elsewhere.get("/account/tokens/").status_code == 302


def test_with_no_email_server_the_page_says_whom_to_ask(mailoutbox):
    assert "Ask a site admin" in Client().post("/forgot/", {"email": "ann@example.org"}).text
    assert not mailoutbox


def test_a_site_admin_makes_a_link_by_page_or_by_command(cast, pages):
    page = pages(cast.root).post("/users/", {"username": "bob", "action": "reset"})
    assert follow_link(re.search(r"/reset/[\w/-]+", page.text)[0])
    call_command("user", "ada", "--admin", stdout=(printed := io.StringIO()))
    assert follow_link(printed.getvalue().strip().removeprefix("http://127.0.0.1:8000"))
    assert User.objects.get(username="ada", is_superuser=True).check_password(NEW)


def test_deactivating_ends_sessions_tokens_and_links(cast, ann, pages, rest):
    browser, script = pages(ann), rest(ann)
    ann.refresh_from_db()
    link = passwords.make_reset_path(ann)
    pages(cast.root).post("/users/", {"username": "ann", "action": "deactivate"})
    assert browser.get("/account/tokens/").status_code == 302
    assert sign_in(OLD) == 200 and not follow_link(link)
    pages(cast.root).post("/users/", {"username": "ann", "action": "activate"})
    assert sign_in(OLD) == 302
    assert script.get("/api/v1/projects/").status_code == 401


@pytest.mark.parametrize("action", ["deactivate", "demote"])
def test_a_site_admin_cannot_lock_themselves_out(cast, pages, action):
    assert pages(cast.root).post("/users/", {"username": "root", "action": action}).status_code == 409


def test_changing_the_address_needs_the_password(ann, pages):
    for password, expected in (("guess", "ann@example.org"), (OLD, "new@example.org")):
        pages(ann).post("/account/email/", {"email": "new@example.org", "password": password})
        assert User.objects.get(pk=ann.pk).email == expected
