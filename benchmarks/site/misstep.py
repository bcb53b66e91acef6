"""Misstep under `misstep up`, driven through REST and the browser."""

import json
import os
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import psycopg
from playwright.sync_api import Page

from annotator.local.home import socket_folder
from benchmarks.site.workload import STEPS, Client, write_solutions, write_text
from tests.programs import misstep, site

PASSWORD = "a benchmark's password"
ACCOUNTS = f"""
from annotator.domain.people.accounts import create_token, ensure_user
for number in range(%d):
    user = ensure_user(f"expert{{number}}", site_admin=number == 0)
    if number < 2:
        user.set_password({PASSWORD!r})
        user.save()
    print(create_token(user)[1])
"""
# What three experts who agree would leave behind, without the hours.
ANSWER = """
    WITH chosen AS (
        UPDATE annotator_case SET state = 'agreed', wanted = 0, disputed = false, settled_at = now(),
            votes = array_fill((id %% 9 - 1)::int, ARRAY[3])
        WHERE id IN (SELECT id FROM annotator_case WHERE state = 'open' AND taken = 0 AND project_id = %(project)s)
        RETURNING id, project_id, solution_id, votes[1] AS vote
    ), labels AS (
        INSERT INTO annotator_label (project_id, solution_id, case_id, first_error, source, explanation)
        SELECT project_id, solution_id, id, vote, 'agreed', %(why)s FROM chosen
    )
    SELECT id FROM chosen
"""
ASSIGN = """
    INSERT INTO annotator_assignment (member_id, case_id, solution_id, kind, state, first_error, seconds, answered_at)
    SELECT members[1 + (c.id + seat) %% cardinality(members)], c.id, c.solution_id, 'seat', 'answered', c.votes[1],
        20 + 300 * random(), now() - c.id %% 60 * interval '1 day'
    FROM annotator_case c, generate_series(1, 3) seat,
        (SELECT array_agg(id) AS members FROM annotator_member WHERE project_id = %(project)s) team
    WHERE c.id = ANY(%(cases)s)
"""
ANNOTATE = """
    INSERT INTO annotator_annotation (assignment_id, first_error, explanation, seconds, created_at)
    SELECT id, first_error, %(why)s, seconds, answered_at FROM annotator_assignment WHERE case_id = ANY(%(cases)s)
"""


class Misstep:
    name = "Misstep"

    def __init__(self, home: Path, pid: int, url: str, env: dict[str, str], experts: int) -> None:
        self.home, self.pid, self.url, self.env = home, pid, url, env
        tokens = misstep("shell", "-v0", "-c", ACCOUNTS % (experts + 1), env=env, check=True).stdout.split()
        self.admin, *self.experts = (Client(int(url.rpartition(":")[2]), token) for token in tokens)

    @classmethod
    @contextmanager
    def running(cls, experts: int) -> Iterator["Misstep"]:
        with tempfile.TemporaryDirectory() as home:
            env = os.environ | {"MISSTEP_HOME": home}
            with site(env=env) as (program, url):
                yield cls(Path(home).resolve(), program.pid, url, env, experts)

    def database(self) -> psycopg.Connection[Any]:
        return psycopg.connect(host=str(socket_folder(self.home)), user="misstep", dbname="postgres")

    def add_project(self, slug: str) -> None:
        self.slug, self.path, self.queued = slug, f"/api/v1/projects/{slug}/", 0
        self.admin.json("POST", "/api/v1/projects/", {"slug": slug})
        self.admin.json("POST", f"{self.path}members/", {"username": "expert0", "role": "admin"})
        for number in range(1, len(self.experts) + 1):
            self.admin.json(
                "POST",
                f"{self.path}members/",
                {"username": f"expert{number}", "role": "expert", "simulated": True},
            )

    def add_solutions(self, numbers: range, split: str = "train") -> float:
        """Seconds from the start of the upload until the solutions are committed."""
        with write_solutions(numbers) as file:
            start = time.perf_counter()
            added = self.finish(self.upload(file, split=split))["added"]
        assert added == len(numbers)
        return time.perf_counter() - start

    def upload(self, file: Any, **options: str) -> dict[str, Any]:
        reply = httpx.post(
            f"{self.url}{self.path}imports/",
            headers={"Authorization": f"Token {self.admin.token}"},
            files={"file": ("solutions.jsonl", file)},
            data={name: value for name, value in options.items() if value},
            timeout=600,
        )
        return reply.raise_for_status().json()

    def finish(self, job: dict[str, Any]) -> dict[str, Any]:
        while job["state"] in ("queued", "running"):
            time.sleep(0.05)
            job = self.admin.json("GET", f"/api/v1/jobs/{job['id']}/")
        assert job["state"] == "succeeded", job
        return job["result"]

    def launch(self, budget: int, **plan: Any) -> dict[str, Any]:
        plan = {"budget": budget, "strategy": "random", "train": False} | plan
        return self.finish(self.admin.json("POST", f"{self.path}rounds/", plan)["job"])

    def queue_up_to(self, size: int) -> None:
        self.launch(size - self.queued)
        self.queued = size

    def label(self, expert: Client, rng: random.Random) -> None:
        held = expert.json("POST", f"{self.path}assignments/")
        answer = {"first_error": rng.randrange(-1, STEPS), "explanation": write_text(rng, 2)}
        expert.json("PUT", f"/api/v1/assignments/{held['id']}/annotation/", answer)

    def add_answered(self, count: int) -> None:
        self.add_solutions(range(count))
        self.launch(count)
        self.answer_open_cases()

    def answer_open_cases(self) -> None:
        with self.database() as database:
            (project,) = database.execute(
                "SELECT id FROM annotator_project WHERE slug = %s", [self.slug]
            ).fetchone()
            values = {"project": project, "why": write_text(random.Random(0), 2)}
            values["cases"] = [row[0] for row in database.execute(ANSWER, values)]
            for statement in (ASSIGN, ANNOTATE):
                database.execute(statement, values)
                database.execute("ANALYZE annotator_case, annotator_assignment, annotator_annotation")

    def export(self) -> bytes:
        return self.admin.send("GET", f"{self.path}labels.jsonl")[1]

    def count_annotations(self, export: bytes) -> int:
        return sum(len(json.loads(line)["annotations"]) for line in export.splitlines())

    def sign_in(self, page: Page) -> None:
        page.goto(f"{self.url}/sign-in/")
        page.fill("[name=username]", "expert1")
        page.fill("[name=password]", PASSWORD)
        page.press("[name=password]", "Enter")
        page.wait_for_url(f"{self.url}/")

    def open_labelling(self, page: Page) -> None:
        page.goto(f"{self.url}/p/{self.slug}/work/", wait_until="commit")
        page.wait_for_function("() => document.querySelector('#case[data-ready]')")

    shown_problem = "document.querySelector('#case[data-ready] .statement')?.textContent"
    correct_key, submit_key = "c", "Enter"
