"""Install the committed project in three ways, one over the other, and use each from outside the checkout.

    python -m benchmarks.installs

1. A wheel without the train extra serves the site, and scores through a scripted endpoint.
2. With the train extra, it runs `misstep demo` to its end.
3. Installed from a git URL, it runs that demo again, from where it ended.

It downloads every dependency, so it takes some minutes.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from annotator.cli import DEPLOYMENT
from tests.programs import free_port, wait_for
from tests.scripted import boxed, mock_server

ROOT = Path(__file__).parent.parent


class Install:
    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "venv" / "bin"
        self.env = {
            name: value for name, value in os.environ.items() if name not in (*DEPLOYMENT, "PYTHONPATH")
        }
        self.env["MISSTEP_HOME"] = str(folder / "home")
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)

    def add(self, *requirement):
        print("pip install", *requirement, flush=True)
        self.run(
            "pip",
            "install",
            "--quiet",
            "--no-compile",
            "--constraint",
            ROOT / "constraints.txt",
            *requirement,
        )

    def run(self, program, *arguments):
        return subprocess.check_output(
            [self.bin / program, *arguments], cwd=self.folder, env=self.env, text=True
        )

    @contextmanager
    def serving(self, command):
        """Yields a browser's client, and the lines that the command prints."""
        line = [self.bin / "misstep", command, "--port", str(port := free_port())]
        with subprocess.Popen(line, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, text=True) as site:
            try:
                assert site.stdout.readline()
                yield httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60), site.stdout
            finally:
                site.terminate()
        assert site.returncode == 0


def load_page(client, path):
    """The page, and every script and style that it names."""
    assets = set(re.findall(r'"(/static/[^"]+)"', client.get(path).raise_for_status().text))
    assert assets
    for asset in assets:
        client.get(asset).raise_for_status()
    print(f"  {path} and its {len(assets)} static files load")


def score_through_an_endpoint(install):
    assert "torch" not in install.run("pip", "list")
    token = install.run("misstep", "token", "ada", "--admin").split()[-1]
    with (
        install.serving("up") as (client, _),
        mock_server(lambda prompt, seed: boxed(seed % 2 - 1)) as server,
    ):
        load_page(client, "/sign-in/")
        client.headers["Authorization"], project = f"Token {token}", "/api/v1/projects/p/"
        client.post("/api/v1/projects/", json={"slug": "p"}).raise_for_status()
        rows = "\n".join(
            json.dumps({"problem": f"What is {n} + 1?", "steps": [f"{n + 1}"]}) for n in range(40)
        )
        job = client.post(f"{project}imports/", files={"file": rows.encode()}).json()["id"]
        wait_for(lambda: client.get(f"/api/v1/jobs/{job}/").json()["state"] == "succeeded")
        verifier = {"name": "v", "model": server.name, "endpoint": server.url}
        client.post(f"{project}verifiers/", json=verifier).raise_for_status()
        client.post(f"{project}rounds/", json={"budget": 5, "train": False}).raise_for_status()
        wait_for(lambda: client.get(f"{project}rounds/1/").json()["state"] == "annotating")
        print(f"  with no torch, a round chose its cases from {server.samples} verifications")


def run_the_demo(install):
    start = time.monotonic()
    with install.serving("demo") as (client, lines):
        print(f"  {time.monotonic() - start:4.0f} s  The site is up.")
        password = next(lines).split()[-1]
        load_page(client, "/sign-in/")
        form = {
            "username": "visitor",
            "password": password,
            "csrfmiddlewaretoken": client.cookies["csrftoken"],
        }
        assert client.post("/sign-in/", data=form).status_code == 302
        for line in lines:
            print(f"  {time.monotonic() - start:4.0f} s ", line, end="", flush=True)
            assert "has stopped" not in line
            if line.startswith("Ctrl-C"):
                break
        for page in ("", "work/", "learning/", "releases/v1/"):
            load_page(client, f"/p/practice/{page}")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        url = f"git+{ROOT.resolve().as_uri()}"
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", scratch, url], check=True
        )
        [wheel] = Path(scratch).glob("*.whl")
        print(f"{wheel.name}: {wheel.stat().st_size >> 10:,} KiB", flush=True)
        install = Install(Path(scratch))
        install.add(wheel)
        score_through_an_endpoint(install)
        install.add(f"{wheel}[train]")
        run_the_demo(install)
        install.add("--force-reinstall", "--no-deps", url)
        run_the_demo(install)


if __name__ == "__main__":
    main()
