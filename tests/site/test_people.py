import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from annotator.domain.people import invitations
from annotator.models.people import Invitation, Token

P = "/api/v1/projects/algebra/"


def sign_up(link, name):
    client = Client()
    password = "plum-lantern-47"
    return client, client.post(link, {"username": name, "password1": password, "password2": password})


def test_the_first_admin_link_works_once_and_is_not_offered_again(db):
    stale, link = (f"/join/{invitations.invite_first_admin()}/" for _ in range(2))
    assert sign_up(stale, "eve")[1].status_code == 404
    assert sign_up(link, "ada")[1].status_code == 302
    assert sign_up(link, "eve")[1].status_code == 404
    assert list(User.objects.values_list("username", "is_superuser")) == [("ada", True)]
    assert invitations.invite_first_admin() is None


def test_an_invitation_gives_its_role_and_no_more(cast, rest):
    link = rest(cast.admin).post(P + "invitations/", {"role": "reviewer"}).json()["link"]
    sign_up(link, "newcomer")
    user = User.objects.get(username="newcomer")
    assert (user.memberships.get().role, user.is_superuser) == ("reviewer", False)


def test_an_expired_or_withdrawn_invitation_is_refused(cast, rest):
    client = rest(cast.admin)
    expired, withdrawn = (client.post(P + "invitations/", {}).json() for _ in range(2))
    Invitation.objects.filter(pk=expired["id"]).update(expires_at=timezone.now() - timedelta(seconds=1))
    assert client.delete(f"{P}invitations/{withdrawn['id']}/").status_code == 204
    assert [sign_up(made["link"], "late")[1].status_code for made in (expired, withdrawn)] == [404, 404]


def test_an_invitation_never_lowers_a_member_s_role(project, cast, pages):
    pages(cast.admin).post(f"/join/{invitations.invite(project, 'expert')[1]}/")
    assert cast.admin.memberships.get().role == "admin"


def test_only_a_site_admin_creates_projects_and_a_slug_is_taken_once(cast, rest, pages):
    assert rest(cast.admin).post("/api/v1/projects/", {"slug": "new"}).status_code == 403
    assert pages(cast.admin).post("/", {"slug": "new", "name": "New"}).status_code == 403
    assert rest(cast.root).post("/api/v1/projects/", {"slug": "new"}).status_code == 201
    assert "already" in rest(cast.root).post("/api/v1/projects/", {"slug": "new"}).json()["slug"][0]


def test_a_removed_member_loses_access_and_keeps_their_pseudonym_on_return(cast, rest):
    admin, pseudonym = rest(cast.admin), cast.ann.memberships.get().pseudonym
    assert admin.delete(P + "members/ann/").status_code == 204
    assert rest(cast.ann).get("/api/v1/projects/").json() == {"results": [], "next": None}
    assert admin.post(P + "members/", {"username": "ann", "role": "expert"}).json()["pseudonym"] == pseudonym


@pytest.mark.parametrize(
    ("body", "field"),
    [({"username": "nobody", "role": "expert"}, "username"), ({"username": "ann", "role": "x"}, "role")],
)
def test_a_bad_member_is_refused_by_field(cast, rest, body, field):
    assert list(rest(cast.admin).post(P + "members/", body).json()) == [field]


def test_a_token_is_shown_once_stored_as_a_hash_and_can_be_revoked(cast, pages):
    browser = pages(cast.ann)
    secret = re.search(r"mst_[\w-]+", browser.post("/account/tokens/", {"name": "ci", "scope": "full"}).text)[
        0
    ]
    script = Client(headers={"Authorization": f"Token {secret}"})
    assert script.get("/api/v1/projects/").status_code == 200
    assert secret not in browser.get("/account/tokens/").text + str(Token.objects.values())
    revoke = f"/account/tokens/{Token.objects.get().pk}/revoke/"
    assert pages(cast.bob).post(revoke).status_code == 404
    browser.post(revoke)
    assert script.get("/api/v1/projects/").status_code == 401


def test_each_change_of_the_guidelines_is_a_new_version(project, cast, rest):
    client = rest(cast.admin)
    versions = [client.patch(P, {"guidelines": text}).json()["guidelines_version"] for text in "aab"]
    assert versions == [2, 2, 3]
    assert project.guidelines_versions.get(version=2).text == "a"


@pytest.mark.parametrize("body", [{"bench_share": 0.99}, {"round_settings": {"selection": {"sample": 3}}}])
def test_bad_settings_are_refused_by_field(cast, rest, body):
    assert list(rest(cast.admin).patch(P, body).json()) == list(body)
