"""A private PostgreSQL cluster in the data folder. The first command to need it starts it; the last stops it."""

import fcntl
import os
import pwd
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from psycopg.pq import PGconn, Ping

from annotator.local import disk
from annotator.local.home import locked, open_lock, socket_folder
from learning.types import MisstepError

INSTALL_HINT = "Install it with `sudo apt-get install postgresql` or `brew install postgresql`."
TUNING = "-c listen_addresses= -c port=5432 -c jit=off -c shared_buffers=512MB -c work_mem=32MB"
TUNING += " -c max_wal_size=4GB -c max_connections=200 -c random_page_cost=1.1"
# A failed statement's text and values may hold an endpoint's key.
TUNING += " -c log_min_error_statement=panic -c log_error_verbosity=terse -c log_checkpoints=off"


START_SECONDS = 600


def list_installations(program: str) -> dict[str, Path]:
    """The folders that hold one of PostgreSQL's programs, by major version."""
    # Debian and Homebrew keep them off PATH.
    patterns = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql*/bin")
    folders = [folder for pattern in patterns for folder in Path("/").glob(pattern)]
    if on_path := shutil.which(program):
        folders.append(Path(on_path).resolve().parent)
    by_major = {_major(folder / program): folder for folder in folders if (folder / program).exists()}
    if not by_major:
        raise MisstepError(f"PostgreSQL is not installed. {INSTALL_HINT}")
    return by_major


def find_programs(major: str | None = None) -> Path:
    """The folder of the server's programs, of the given major version or else the newest."""
    by_major = list_installations("pg_ctl")
    if major and major not in by_major:
        raise MisstepError(
            f"The data folder was made by PostgreSQL {major}, and this machine has "
            f"{' and '.join(by_major)}. Install PostgreSQL {major} beside it."
        )
    return by_major[major or max(by_major, key=int)]


def _major(program: Path) -> str:
    version = subprocess.check_output([program, "--version"], text=True)
    return version.split()[2].split(".")[0]


class ServerInTheWay(MisstepError):
    pass


class Cluster:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.folder = home / "postgres"
        self.sockets = socket_folder(home)
        self.gate = home / "postgres.gate"
        self.log = self.folder / "server.log"
        # PostgreSQL refuses to run as root.
        self.owner = _unprivileged_user() if os.geteuid() == 0 else None

    @contextmanager
    def attached(self, on_start: Callable[[], None]) -> Iterator[None]:
        """Every attached command holds a shared lock, so whoever can take it alone is the last."""
        with open_lock(self.home / "postgres.users") as users:
            try:
                with locked(self.gate):
                    fcntl.flock(users, fcntl.LOCK_SH)
                    if self._start():
                        on_start()
                yield
            finally:
                with locked(self.gate), suppress(BlockingIOError):
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self._stop()
                    fcntl.flock(users, fcntl.LOCK_UN)

    def revive(self) -> None:
        with locked(self.gate):
            self._start()

    def _start(self) -> bool:
        """Start the server unless it answers. True if it had to be started."""
        # First, so that a socket which another user has put there is never spoken to.
        self._make_private(self.sockets)
        if self._answers():
            return False
        self._make_private(self.folder)
        if not (self.folder / "data").exists():
            # Under another name until it is whole, so that an interrupted start leaves no broken cluster.
            shutil.rmtree(self.folder / "new", ignore_errors=True)
            self._run("initdb", "-D", "{}/new", "-U", "misstep", "-A", "trust", "-E", "UTF8", "--locale=C")
            (self.folder / "new").rename(self.folder / "data")
        options = f"{TUNING} -k {self.sockets}"
        start = ("start", "-D", "{}/data", "-l", "{}/server.log", "-t", str(START_SECONDS), "-o", options)
        # A killed server's processes take a moment to end, and until then they keep a new one out.
        for pause in (0.2, 0.5, 1, 2):
            with suppress(ServerInTheWay):
                self._run("pg_ctl", *start)
                return True
            time.sleep(pause)
        self._run("pg_ctl", *start)
        return True

    def _ping(self) -> int:
        return PGconn.ping(f"host={self.sockets} port=5432 user=misstep dbname=postgres".encode())

    def _answers(self) -> bool:
        """A server that is recovering from a crash turns clients away, and is waited for."""
        deadline = time.monotonic() + START_SECONDS
        while (status := self._ping()) == Ping.REJECT and time.monotonic() < deadline:
            time.sleep(0.1)
        return status == Ping.OK

    def _stop(self) -> None:
        if self._ping() in (Ping.OK, Ping.REJECT):
            self._run("pg_ctl", "stop", "-D", "{}/data", "-m", "fast")
        with suppress(OSError):
            self.sockets.rmdir()

    def _make_private(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        owner = self.owner.pw_uid if self.owner else os.geteuid()
        if folder.lstat().st_uid not in (owner, os.geteuid()):
            raise MisstepError(f"{folder} belongs to another user. Run Misstep as that user.")
        os.chown(folder, owner, -1)

    def _run(self, program: str, *arguments: str) -> None:
        """Run one of PostgreSQL's programs. In its arguments, `{}` stands for the cluster's folder."""
        version = self.folder / "data" / "PG_VERSION"
        programs = find_programs(version.read_text().strip() if version.exists() else None)
        logged = self.log.stat().st_size if self.log.exists() else 0
        handle = os.open(self.folder, os.O_RDONLY)
        # An open handle lets the unprivileged user in without access to the folders above, such as /root.
        folder = f"/proc/self/fd/{handle}" if self.owner else str(self.folder)
        try:
            done = subprocess.run(
                [programs / program, *(argument.replace("{}", folder) for argument in arguments)],
                user=self.owner.pw_uid if self.owner else None,
                group=self.owner.pw_gid if self.owner else None,
                extra_groups=[] if self.owner else None,
                pass_fds=[handle],
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C"},
                start_new_session=True,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
        finally:
            os.close(handle)
        if done.returncode:
            log = self.log.read_bytes()[logged:].decode(errors="replace") if self.log.exists() else ""
            raise self._explain(f"PostgreSQL's {program} failed.\n{done.stderr}{log[-1000:]}")

    def _explain(self, failure: str) -> MisstepError:
        if not disk.has_room(self.home):
            return disk.DiskFull(f"{disk.FULL}\n{failure}")
        in_the_way = "is still in use" in failure or "already exists" in failure
        return ServerInTheWay(failure) if in_the_way else MisstepError(failure)


def _unprivileged_user() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
