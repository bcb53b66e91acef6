"""Label Studio 1.23 on the same job: two web workers, and a PostgreSQL tuned as Misstep's is."""

import json
import os
import random
import secrets
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
from playwright.sync_api import Page

from annotator.local.postgres import Cluster
from benchmarks.site.workload import STEPS, Client, make_solution, timed, write_text
from tests.programs import free_port, wait_for

PASSWORD = "a-benchmark-password"
VERDICTS = ["correct", *(f"step {index}" for index in range(STEPS))]
INTERFACE = f"""<View>
  <Text name="problem" value="$problem"/><Paragraphs name="steps" value="$steps" layout="dialogue"/>
  <Choices name="verdict" toName="problem" required="true" showInline="true">
    {"".join(f'<Choice value="{verdict}" hotkey="{key}"/>' for key, verdict in enumerate(VERDICTS))}
  </Choices>
  <TextArea name="explanation" toName="problem" maxSubmissions="1"/>
</View>"""
OFFLINE = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}


def _answer(rng: random.Random) -> dict[str, Any]:
    values = {"verdict": ("choices", {"choices": [rng.choice(VERDICTS)]})}
    values["explanation"] = ("textarea", {"text": [write_text(rng, 2)]})
    return {
        "result": [
            {"from_name": name, "to_name": "problem", "type": kind, "value": value}
            for name, (kind, value) in values.items()
        ]
    }


def _task(number: int, authors: Sequence[int]) -> dict[str, Any]:
    solution, rng = make_solution(number), random.Random(number)
    steps = [{"author": f"Step {index}", "text": text} for index, text in enumerate(solution["steps"])]
    return {
        "data": {"problem": solution["problem"], "steps": steps},
        "predictions": [{"model_version": "v1", "score": rng.random(), "result": _answer(rng)["result"][:1]}],
        "annotations": [_answer(rng) | {"completed_by": author} for author in authors],
    }


class LabelStudio:
    name = "Label Studio"

    def __init__(self, pid: int, admin: Client, experts: int) -> None:
        self.pid, self.admin, self.url = pid, admin, f"http://127.0.0.1:{admin.port}"
        self.experts = [self._enrol(number) for number in range(1, experts + 1)]

    @classmethod
    @contextmanager
    def running(cls, environment: Path, experts: int) -> Iterator["LabelStudio"]:
        admin = Client(free_port(), secrets.token_hex(20))
        with tempfile.TemporaryDirectory() as home, (cluster := Cluster(Path(home))).attached(lambda: None):
            env = os.environ | OFFLINE
            env |= {"DJANGO_DB": "default", "POSTGRE_HOST": str(cluster.sockets), "POSTGRE_PORT": "5432"}
            env |= {
                "POSTGRE_NAME": "postgres",
                "POSTGRE_USER": "misstep",
                "DEBUG": "false",
                "LOG_LEVEL": "ERROR",
            }
            env |= {"LABEL_STUDIO_BASE_DATA_DIR": home, "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true"}
            env["DJANGO_SETTINGS_MODULE"] = "core.settings.label_studio"
            env["PYTHONPATH"] = str(next(environment.glob("lib/*/site-packages/label_studio")))
            quietly = {"env": env, "cwd": home, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            account = ["--username", "owner@example.com", "--password", PASSWORD, "--user-token", admin.token]
            init = [environment / "bin/label-studio", "init", "first", "-q", "--enable-legacy-api-token"]
            subprocess.run([*init, *account], check=True, **quietly)
            serve = [
                environment / "bin/pyuwsgi",
                "--http",
                f"127.0.0.1:{admin.port}",
                "--http-timeout",
                "600",
            ]
            serve += [
                "--master",
                "--processes",
                "2",
                "--enable-threads",
                "--die-on-term",
                "--disable-logging",
            ]
            serve += ["--wsgi-file", Path(__file__).with_name("label_studio_wsgi.py").resolve()]
            with subprocess.Popen(serve, **quietly) as server:
                try:
                    wait_for(lambda: _answers(admin))
                    yield cls(server.pid, admin, experts)
                finally:
                    server.terminate()

    def _enrol(self, number: int) -> Client:
        link = f"/user/signup/?token={self.admin.json('GET', '/api/invite')['token']}"
        with httpx.Client(base_url=self.url, timeout=60, headers={"Connection": "close"}) as browser:
            browser.get(link)
            form = {"email": f"expert{number}@example.com", "password": PASSWORD, "how_find_us": "Other"}
            browser.post(
                link, data=form | {"elaborate": "-", "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
            )
            return Client(self.admin.port, browser.get("/api/current-user/token").json()["token"])

    def add_project(self, slug: str) -> None:
        project = {"title": slug, "label_config": INTERFACE, "maximum_annotations": 3}
        self.id = self.admin.json("POST", "/api/projects/", project)["id"]
        self.path = f"/api/projects/{self.id}/"

    def add_solutions(self, numbers: range, authors: Sequence[int] = ()) -> float:
        batches = (numbers[start : start + 1000] for start in range(0, len(numbers), 1000))
        tasks = ([_task(number, authors) for number in batch] for batch in batches)
        return sum(timed(self.admin.json, "POST", f"{self.path}import", batch) for batch in tasks)

    def queue_up_to(self, size: int) -> None:
        self.admin.json("PATCH", self.path, {"sampling": "Uncertainty sampling", "model_version": "v1"})

    def label(self, expert: Client, rng: random.Random) -> None:
        task = expert.json("GET", f"{self.path}next/")
        expert.json("POST", f"/api/tasks/{task['id']}/annotations/", _answer(rng))

    def add_answered(self, count: int) -> None:
        authors = [expert.json("GET", "/api/current-user/whoami")["id"] for expert in self.experts[:3]]
        self.add_solutions(range(count), authors)

    def export(self) -> bytes:
        return self.admin.send("GET", f"{self.path}export?exportType=JSON")[1]

    def count_annotations(self, export: bytes) -> int:
        return sum(len(task["annotations"]) for task in json.loads(export))

    def sign_in(self, page: Page) -> None:
        self.admin.json("PATCH", self.path, {"show_collab_predictions": False})
        page.goto(f"{self.url}/user/login/?next=/version/")
        page.fill("#email", "expert1@example.com")
        page.fill("#password", PASSWORD)
        page.press("#password", "Enter")
        page.wait_for_url("**/version/")

    def open_labelling(self, page: Page) -> None:
        page.goto(f"{self.url}/projects/{self.id}/data?labeling=1", wait_until="commit")
        page.wait_for_function(f"{self.shown_problem} && document.querySelector('button[aria-label*=ubmit]')")

    shown_problem = "document.querySelector('.lsf-htx-richtext')?.textContent"
    correct_key, submit_key = "0", "Control+Enter"


def _answers(admin: Client) -> bool:
    with suppress(OSError):
        return admin.send("GET", "/health")[0] == 200
    return False
