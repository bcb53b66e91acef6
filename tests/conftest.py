from pathlib import Path
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import User
from django.test import Client
from hypothesis import settings as hypothesis_settings
from rest_framework.test import APIClient

from annotator.domain.jobs import jobs, runs
from annotator.domain.people import accounts, people
from annotator.local.database import database
from annotator.models.jobs import Job
from tests.factories import restart_numbers

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def django_db_setup(django_db_blocker):
    """The private PostgreSQL, started as any command starts it."""
    cluster = database()
    with django_db_blocker.unblock():
        cluster.__enter__()
    yield
    with django_db_blocker.unblock():
        cluster.__exit__(None, None, None)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data is not in ../shared/data")
    return folder


@pytest.fixture(autouse=True)
def same_problems():
    """A prompt seeds its samples, so a test's problems must not depend on which tests ran before it."""
    restart_numbers()


@pytest.fixture
def project(db):
    return people.create_project("algebra", "Algebra")


@pytest.fixture
def cast(project):
    """Users: a site admin, the project's admin, reviewer and four experts, and one who is no member."""
    roles = {"admin": "admin", "reviewer": "reviewer"} | dict.fromkeys(["ann", "bob", "cy", "dee"], "expert")
    users = {name: accounts.ensure_user(name) for name in [*roles, "stranger"]}
    for name, role in roles.items():
        people.add_member(project, users[name], role)
    return SimpleNamespace(root=accounts.ensure_user("root", site_admin=True), **users)


@pytest.fixture
def rest(db):
    """`rest(user)` is a REST client with a real token."""

    def client_for(user: User, scope="full"):
        return APIClient(headers={"Authorization": f"Token {accounts.create_token(user, scope=scope)[1]}"})

    return client_for


@pytest.fixture
def pages(db):
    """`pages(user)` is a signed-in client."""

    def client_for(user: User):
        client = Client()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return client_for


@pytest.fixture
def run_jobs(db, monkeypatch):
    """`run_jobs()` performs every queued job in this process, and returns them as they ended."""
    # The test's own transaction hides the job from any other connection.
    monkeypatch.setattr(runs.Run, "_report", lambda run, write: write())

    def run_all():
        done = []
        while job := Job.objects.filter(state="queued").order_by("pk").first():
            runs.perform(jobs.claim(job.pk, "test"))
            job.refresh_from_db()
            done.append(job)
        return done

    return run_all


@pytest.fixture
def run(project, run_jobs):
    """A claimed job's `Run`, for calling code that works inside a job."""
    job = Job.objects.create(project=project, kind="test")
    return runs.Run(jobs.claim(job.pk, "test"))
