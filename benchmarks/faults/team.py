"""An admin and 16 simulated experts at work on a synthetic project."""

import itertools
import json
import random
import threading
import time
from collections import Counter
from contextlib import suppress

import httpx
import msgspec

from learning.practice.task import DIGITS, check, generate
from learning.types import Solution
from tests.programs import wait_for
from tests.scripted import boxed, mock_server

EXPERTS = 16
P = "projects/drill/"
TRAINING = {"preset": "practice", "supervised": {"steps": 150}, "dapo": {"steps": 4}, "checkpoint_steps": 5}


class Team:
    """The admin and the simulated experts. They use REST alone, and remember what was acknowledged."""

    def __init__(self, url, tokens, train):
        self.url, self.tokens, self.train = url, tokens, train
        self.answers, self.imports = {}, []
        self.counts, self.statuses, self.outages = Counter(), Counter(), Counter()
        self.job_errors, self.stage = Counter(), ""
        self.launching, self.finished = True, threading.Event()

    def start(self):
        threading.Thread(target=self.administer, daemon=True).start()
        for name in self.tokens.keys() - {"admin"}:
            threading.Thread(target=self.label, args=[name], daemon=True).start()
        wait_for(lambda: self.answers)

    def client(self, name):
        headers = {"Authorization": f"Token {self.tokens[name]}"}
        return httpx.Client(base_url=f"{self.url}/api/v1/", headers=headers, timeout=120)

    def send(self, client, method, path, **options):
        """The reply, or None where an outage leaves it open whether the request took effect."""
        with suppress(httpx.TransportError):
            reply = client.request(method, path, **options)
            self.statuses[reply.status_code] += 1
            if reply.status_code >= 500:
                self.outages[reply.json()["detail"]] += 1
            if reply.status_code < 500:
                return reply
        time.sleep(0.3)
        return None

    def label(self, name):
        client, draw = self.client(name), random.Random(name)
        while not self.finished.wait(draw.uniform(0, 3 if self.train else 0.6)):
            offer = self.send(client, "POST", f"{P}assignments/")
            if offer is None or offer.status_code != 200:
                continue
            case = offer.json()
            index, reason = check(
                DIGITS, Solution(case["solution"]["problem"], tuple(case["solution"]["steps"]))
            )
            answer = {"first_error": index, "explanation": reason or f"Checked by {name}."}
            while not (
                reply := self.send(client, "PUT", f"assignments/{case['id']}/annotation/", json=answer)
            ):
                self.counts["answers sent again"] += 1
            if reply.status_code == 200:
                self.answers[case["id"]] = answer

    def administer(self):
        """Keep a round to label, a round that uses the verifier and an import going. Retry a failed step."""
        client = self.client("admin")
        for turn in itertools.count():
            if self.finished.wait(0.5):
                return
            if not (listed := self.send(client, "GET", f"{P}rounds/?limit=1000")):
                continue
            going = [one for one in listed.json()["results"] if one["state"] != "done"]
            if listed := self.send(client, "GET", f"{P}jobs/?limit=1000"):
                for job in listed.json()["results"]:
                    if job["state"] == "failed" and self.send(client, "POST", f"jobs/{job['id']}/resume/"):
                        self.counts["failed jobs resumed"] += 1
                        self.job_errors[job["error"]] += 1
            for one in going:
                if one["strategy"] == "uncertainty":
                    self.stage = f"round {one['number']}, {one['state']}: {(one['job'] or {}).get('stage')}"
            if self.launching:
                self.launch(client, {one["strategy"] for one in going}, turn)

    def launch(self, client, going, turn):
        if "uncertainty" not in going:
            settings = {"candidates": 120, "evaluate_bench": False, "training": TRAINING}
            self.send(
                client, "POST", f"{P}rounds/", json={"budget": 24, "train": self.train, "settings": settings}
            )
        if "random" not in going:
            self.send(
                client, "POST", f"{P}rounds/", json={"budget": 100, "strategy": "random", "train": False}
            )
        if turn % 40 == 0:
            rows = [
                json.dumps({"problem": f"Import {turn}, row {row}", "steps": ["A step."]})
                for row in range(500)
            ]
            upload = {"files": {"file": "\n".join(rows).encode()}, "data": {"split": "bench"}}
            if (reply := self.send(client, "POST", f"{P}imports/", **upload)) and reply.status_code == 202:
                self.imports.append(turn)


def gather_team(machine, stack, train=False):
    """Make a synthetic project, its verifier and its team."""
    if train:
        from learning.practice.tiny import QUICK, train_verifier

        spec = train_verifier(machine.scratch / "start", steps=QUICK)
    machine.attach()
    from annotator.domain.corpus import corpus
    from annotator.domain.people import accounts, people
    from annotator.domain.verifiers import verifiers
    from learning.records import Record

    project = people.create_project("drill", "Fault drill (synthetic)")
    users = [accounts.ensure_user("admin", site_admin=True)]
    for number in range(EXPERTS):
        users.append(accounts.ensure_user(f"simulated-{number}"))
        people.add_member(project, users[-1], "expert", simulated=True)
    worked = generate(DIGITS, 12_000 if train else 3000, seed=0)
    records = [msgspec.convert(one.record(str(number)), Record) for number, one in enumerate(worked)]
    corpus.add_records(project, records[:60], split="validation")
    corpus.add_records(project, records[60:], split="train", labels="ignore")
    if train:
        model = verifiers.register_model(project, "start", spec.model.name)
        verifiers.register_verifier(
            model, "start", prompt=spec.prompt, sampling=msgspec.to_builtins(spec.sampling)
        )
    else:
        server = stack.enter_context(
            mock_server(lambda prompt, seed: boxed(random.Random(seed).choice([-1, 0])))
        )
        verifiers.register_verifier(
            verifiers.register_model(project, "start", server.name, [server.url]), "start"
        )
    team = Team(machine.url, {user.username: accounts.create_token(user)[1] for user in users}, train)
    stack.callback(team.finished.set)
    return team
