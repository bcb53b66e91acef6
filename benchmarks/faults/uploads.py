"""Send oversized, deeply nested and highly compressed uploads to a real site, and measure each refusal.

    python -m benchmarks.faults.uploads

It exits with 1 if one is accepted, or takes more than 10 s or 512 MiB in any process.
"""

import gzip
import io
import json
import sys
import threading
import time
from contextlib import ExitStack, suppress
from http.client import HTTPConnection

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.faults.machine import Machine, scratch_folder
from benchmarks.faults.team import P, gather_team

MOST_SECONDS, MOST_MIB = 10, 512
ROW = b'{"problem": "What is 1 + 1?", "steps": ["2"]}\n'


def bomb(head, filling):
    """About 4 GiB in a few MiB. Gzip files may be joined end to end."""
    return gzip.compress(head) + gzip.compress(filling * (2**24 // len(filling))) * 256


def parquet_bomb():
    """A dictionary of one long text, which 100,000 rows name: 100 GB once read."""
    text = pa.DictionaryArray.from_arrays(pa.array([0] * 100_000, pa.int32()), ["x" * 10**6])
    pq.write_table(pa.table({"problem": text, "response": text}), file := io.BytesIO(), store_schema=False)
    return file.getvalue()


FILES = {
    "an array nested 5 million deep": lambda: b"[" * 5_000_000,
    "a row nested 1 million deep": lambda: ROW + b'{"steps":' * 10**6 + b"1" + b"}" * 10**6 + b"\n",
    "a line of 100 MB": lambda: ROW + b'{"problem": "' + b"x" * 10**8 + b'"}\n',
    "gzip: one string of 4 GiB": lambda: bomb(b'[{"problem": "', b"x"),
    "gzip: 4 GiB of blank lines": lambda: bomb(ROW, b"\n"),
    "gzip: 4 GiB of zeros in one row": lambda: bomb(b'[{"steps": [', b"0,"),
    "gzip: 4 GiB of empty rows": lambda: bomb(ROW, b"{}\n"),
    "gzip: a CSV cell of 4 GiB": lambda: bomb(b'problem,response\n"', b"x\n"),
    "Parquet: 100 GB from a dictionary": parquet_bomb,
}


def upload(client, content):
    reply = client.post(f"{P}imports/", files={"file": content})
    if reply.status_code != 202:
        return reply.text
    while (job := client.get(f"jobs/{reply.json()['id']}/").json())["state"] in ("queued", "running"):
        time.sleep(0.1)
    return job["error"]


def announce(port, token, size):
    """Send the headers alone. An answer shows that the body was never waited for."""
    headers = {"Content-Length": size, "Content-Type": "multipart/form-data; boundary=x"}
    site = HTTPConnection("127.0.0.1", port, timeout=MOST_SECONDS)
    site.request("POST", f"/api/v1/{P}imports/", headers=headers | {"Authorization": f"Token {token}"})
    return json.load(site.getresponse())["detail"]


def measure(name, refuse, *arguments):
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.05):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    peak[0] = max(peak[0], size := process.memory_info().rss)
                    # A bomb that gets through must not take this machine down.
                    if size >> 20 > 2 * MOST_MIB:
                        process.kill()

    threading.Thread(target=watch).start()
    start = time.monotonic()
    try:
        message, seconds = refuse(*arguments), time.monotonic() - start
        time.sleep(0.2)
    finally:
        done.set()
    print(f"{name:<36}{seconds:6.2f} s {peak[0] >> 20:5} MiB  {message[:140] or 'ACCEPTED'}", flush=True)
    return bool(message) and seconds < MOST_SECONDS and peak[0] >> 20 < MOST_MIB


def main():
    with scratch_folder() as scratch, ExitStack() as stack:
        machine = Machine(scratch, scratch / "home")
        stack.callback(machine.close)
        team = gather_team(machine, stack)
        sizes = [("65 GiB", team.tokens["admin"], 65 << 30), ("1 GiB with no valid token", "none", 1 << 30)]
        passed = [measure(name, announce, machine.port, token, size) for name, token, size in sizes]
        passed += [measure(name, upload, team.client("admin"), make()) for name, make in FILES.items()]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
