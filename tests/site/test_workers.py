"""Jobs on a real Celery worker and the real broker."""

import os
import subprocess

import psutil
import pytest
from django.conf import settings
from django.db import connection

from annotator.domain.jobs import jobs
from annotator.domain.training.training import start_training
from tests.programs import started, wait_for
from tests.site import handlers
from tests.tiny import add_practice, register_tiny

pytestmark = pytest.mark.django_db(transaction=True)


def worker(*options):
    return started("worker", *options, env=os.environ | {"MISSTEP_JOB_SILENCE_SECONDS": "4"})


def ended(job):
    wait_for(lambda: job.refresh_from_db() or not job.live)
    return job


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and "Z" not in state


@pytest.fixture
def marks(tmp_path):
    (tmp_path / "marks").touch()
    return tmp_path / "marks"


def test_a_message_that_reaches_two_workers_and_comes_again_runs_once(project, marks):
    with worker(), worker():
        wait_for(lambda: jobs.live_workers().count() == 2)
        job = jobs.enqueue(handlers.count_once, project, kind="test", marks=str(marks))
        for _ in range(4):
            jobs.wake(job)
        ended(job)
        jobs.wake(job)
        ended(jobs.enqueue(handlers.refuse, project, kind="test"))
    assert (ended(job).state, job.attempt, job.result) == ("succeeded", 1, {"counted": 1})
    assert marks.read_text() == "ran\n"
    assert not jobs.live_workers()


def test_a_worker_killed_after_40_of_100_takes_its_child_along_and_60_are_left(project, marks):
    job = jobs.enqueue(handlers.count_to_100, project, kind="test", marks=str(marks))
    with worker() as first:
        wait_for(lambda: "pid" in marks.read_text())
        first.kill()
    wait_for(lambda: not is_alive(marks.read_text().split()[-1]))
    with worker():
        assert ended(job).state == "succeeded"
    assert (marks.read_text().count("attempt 1"), marks.read_text().count("attempt 2")) == (40, 60)


def test_only_attempts_without_progress_count_towards_failure(project):
    hopeless = jobs.enqueue(handlers.always_die, project, kind="test")
    advancing = jobs.enqueue(handlers.die_after_each_step, project, kind="test")
    with worker("--jobs", 2):
        assert (ended(hopeless).state, hopeless.attempt) == ("failed", 3)
        assert (ended(advancing).state, advancing.attempt) == ("succeeded", 5)
    assert "killed" in hopeless.error
    assert hopeless.lines.filter(text="about to die").count() == 3
    assert advancing.lines.filter(text="RuntimeError: one step further").count() == 4


def test_with_no_worker_the_page_says_so_and_an_emptied_broker_loses_nothing(project, cast, pages, marks):
    job = jobs.enqueue(handlers.count_once, project, kind="test", marks=str(marks))
    assert "No worker is running" in pages(cast.admin).get(job.get_absolute_url()).text
    with connection.cursor() as cursor:
        cursor.execute("SELECT pgmq.purge_queue('default')")
        assert cursor.fetchone()[0] >= 1
    with worker():
        assert ended(job).state == "succeeded"
    assert marks.read_text() == "ran\n"


def test_cancelling_ends_a_job_and_its_child_and_the_next_job_runs(project, marks):
    job = jobs.enqueue(handlers.wait_for_a_child, project, kind="test", marks=str(marks))
    with worker():
        programs = wait_for(lambda: marks.read_text().split())
        following = jobs.enqueue(handlers.count_once, project, kind="test", marks=str(marks))
        jobs.cancel_job(job)
        assert ended(following).state == "succeeded"
        assert not any(map(is_alive, programs))
    assert ended(job).state == "cancelled"


def test_cancelling_a_real_training_ends_its_programs_registers_nothing_and_the_next_job_runs(project, marks):
    add_practice(project, train=8)
    endless = {"preset": "practice", "supervised": {"steps": 10**6}, "checkpoint_steps": 2}
    job = start_training(project, verifier=register_tiny(project), settings=endless)
    with worker("--queues", "training") as running:
        # The first checkpoint shows that the training program is at work.
        wait_for(lambda: any(settings.WORK.glob(f"job-{job.pk}/rft-*/checkpoints/*")), 240)
        descendants = psutil.Process(running.pid).children(recursive=True)
        [trainer] = [one for one in descendants if "learning.training.program" in one.cmdline()]
        programs = [trainer, trainer.parent()]
        following = jobs.enqueue(handlers.count_once, project, kind="test", queue=job.queue, marks=str(marks))
        jobs.cancel_job(job)
        assert ended(following).state == "succeeded"
        wait_for(lambda: not any(is_alive(program.pid) for program in programs))
    assert ended(job).state == "cancelled"
    assert project.verifiers.count() == project.language_models.count() == 1


def test_a_worker_that_is_shut_down_hands_its_job_back_unblamed(project, marks):
    job = jobs.enqueue(handlers.wait_for_a_child, project, kind="test", marks=str(marks))
    with worker():
        programs = wait_for(lambda: marks.read_text().split())
    job.refresh_from_db()
    assert (job.state, job.fruitless_attempts) == ("queued", 0)
    wait_for(lambda: not any(map(is_alive, programs)))


def list_waiting(running):
    """A program that has its job has let go of its standard input."""
    children = psutil.Process(running.pid).children()
    return [
        one
        for one in children
        if "pipe:" in os.path.realpath(f"/proc/{one.pid}/fd/0") and "perform" in one.cmdline()
    ]


def test_a_job_takes_the_waiting_program_or_a_new_one_if_that_has_died(project, marks):
    with worker() as running:
        [dead] = wait_for(lambda: list_waiting(running))
        dead.kill()
        wait_for(lambda: not is_alive(dead.pid))
        first = ended(jobs.enqueue(handlers.count_once, project, kind="test", marks=str(marks)))
        assert (first.state, first.attempt) == ("succeeded", 1)

        [waiting] = wait_for(lambda: list_waiting(running))
        jobs.enqueue(handlers.count_to_100, project, kind="test", marks=str(marks))
        wait_for(lambda: "pid" in marks.read_text())
        assert marks.read_text().split()[-1] == str(waiting.pid)
