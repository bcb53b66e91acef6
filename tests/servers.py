"""Real Valkey and S3 servers on loopback. A test that needs one skips where it is not installed."""

import json
import secrets
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import pytest

from tests.programs import free_port, wait_for


def find_program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not installed")


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, port, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as server:
        try:
            wait_for(lambda: server.poll() is not None or listens(port))
            assert server.returncode is None, f"{command[0]} did not start"
            yield server
        finally:
            server.kill()


@contextmanager
def valkey(folder, config=""):
    """Yields its port."""
    port = free_port()
    (folder / "valkey.conf").write_text(f"{config}\nbind 127.0.0.1\nport {port}\n")
    with running([find_program("valkey-server", "redis-server"), folder / "valkey.conf"], port, cwd=folder):
        yield port


@contextmanager
def s3(folder):
    """SeaweedFS with an empty bucket. Yields the environment that points Misstep at it, and nowhere else."""
    boto3 = pytest.importorskip("boto3")
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    key, secret = secrets.token_hex(8), secrets.token_hex(16)
    identity = {
        "name": "misstep",
        "credentials": [{"accessKey": key, "secretKey": secret}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    with ExitStack() as held:
        ports = {
            name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for name in names
        }
    command = [find_program("weed"), "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += [
        "-s3.config=s3.json",
        "-s3.port.iceberg=0",
        "-s3.localSocket=s3.sock",
        "-filer.localSocket=filer.sock",
    ]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-master.peers=none"]
    url = f"http://127.0.0.1:{ports['s3.port']}"
    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=url,
        aws_access_key_id=key,
        aws_secret_access_key=secret,
        config=Config(retries={"max_attempts": 0}),
    )

    def make_bucket():
        with suppress(BotoCoreError, ClientError):
            return client.create_bucket(Bucket="team")

    with running(
        [*command, *(f"-{name}={port}" for name, port in ports.items())], ports["s3.port"], cwd=folder
    ):
        wait_for(make_bucket)
        yield {
            "MISSTEP_FILES": "s3://team/misstep",
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
