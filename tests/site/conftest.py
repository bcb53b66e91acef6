import pytest
from django.core.management import call_command

from annotator.management import following
from tests.labeling import seat


@pytest.fixture
def admin(cast, rest):
    return rest(cast.admin)


@pytest.fixture
def experts(cast, rest):
    return seat(rest, cast.ann, cast.bob, cast.cy, cast.dee)


@pytest.fixture
def command(project, run_jobs, monkeypatch, capsys):
    """Runs a command, with its job in this process, and returns what it printed."""
    monkeypatch.setattr(following, "_watch", lambda job, stand_in: (run_jobs(), job.refresh_from_db()))

    def call(*arguments):
        call_command(*map(str, arguments), "--project=algebra")
        return capsys.readouterr()

    return call
