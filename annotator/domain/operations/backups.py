"""A backup is one zip file: a dump of the database at one instant, and the stored files that it names."""

import os
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import msgspec
from django.conf import settings
from django.contrib.auth.models import User
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from psycopg.conninfo import make_conninfo

from annotator.domain.errors import Conflict, Refused
from annotator.domain.verifiers import verifier_exports
from annotator.local import disk
from annotator.local.database import migrate
from annotator.local.postgres import list_installations
from annotator.models.corpus import Upload
from annotator.models.people import Project
from annotator.storage import list_files

DUMP, CONTENTS, FILES = "database.dump", "contents.json", "files/"
LEFT_OUT = [
    "--exclude-schema=pgmq",
    "--exclude-table-data=django_session",
    "--exclude-table-data=annotator_worker",
]
Report = Callable[[str], object]


class Contents(msgspec.Struct):
    postgresql: int
    migrations: list[tuple[str, str]]
    projects: list[str]


def back_up(path: Path, report: Report) -> Contents:
    """It takes no lock that labelling or a job would wait for."""
    if path.exists():
        raise Refused(f"{path} exists already. Name a new file.")
    with disk.replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        with _snapshot_after_uploads(archive, report) as snapshot:
            contents = Contents(
                postgresql=_server_major(),
                migrations=list(MigrationRecorder(connection).applied_migrations()),
                projects=list(Project.objects.order_by("slug").values_list("slug", flat=True)),
            )
            report("the database")
            dumping = ["--format=custom", "--compress=1", f"--snapshot={snapshot}", *LEFT_OUT]
            with _client("pg_dump", *dumping, stdout=subprocess.PIPE) as dump:
                _add(archive, DUMP, dump.stdout)
        # Any other file is stored before the row that names it, and never deleted.
        skipped = ("uploads/", f"{verifier_exports.FOLDER}/")
        _add_files(archive, (name for name in list_files() if not name.startswith(skipped)), report)
        archive.writestr(CONTENTS, msgspec.json.encode(contents))
    return contents


@contextmanager
def _snapshot_after_uploads(archive: zipfile.ZipFile, report: Report) -> Iterator[str]:
    """An import deletes its upload as it ends, so the snapshot is one whose uploads are copied already."""
    copied: set[str] = set()
    while True:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            waiting = set(Upload.objects.exclude(file="").values_list("file", flat=True)) - copied
            if not waiting:
                cursor.execute("SELECT pg_export_snapshot()")
                yield cursor.fetchone()[0]
                return
        _add_files(archive, waiting, report)
        copied |= waiting


def _add_files(archive: zipfile.ZipFile, names: Iterable[str], report: Report) -> None:
    for name in names:
        report(name)
        with suppress(FileNotFoundError), default_storage.open(name) as stored:
            _add(archive, FILES + name, stored)


def _add(archive: zipfile.ZipFile, name: str, source: Any) -> None:
    assert archive.fp
    with archive.open(name, "w", force_zip64=True) as entry:
        while chunk := source.read(2**22):
            # A backup onto the database's own disk must not be what fills it.
            disk.require_room(archive.fp.fileno(), len(chunk))
            entry.write(chunk)


def restore(path: Path, report: Report) -> Contents:
    """The database comes last and in one transaction, so a restore that was cut short can be run again."""
    if "auth_user" in connection.introspection.table_names() and (
        User.objects.exists() or Project.objects.exists()
    ):
        raise Conflict(
            "This database holds users or projects. Restore into an empty data folder or database."
        )
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryFile(dir=settings.SCRATCH) as dump:
            contents = _read_contents(archive)
            # Reading an entry to its end checks its CRC.
            shutil.copyfileobj(archive.open(DUMP), dump)
            _restore_files(archive, report)
            report("the database")
            _restore_database(dump, contents)
    except (zipfile.BadZipFile, EOFError, KeyError, msgspec.DecodeError) as error:
        raise Refused(f"{path} is damaged, or is no backup of Misstep: {error}") from error
    except (FileNotFoundError, IsADirectoryError) as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from error
    return contents


def _read_contents(archive: zipfile.ZipFile) -> Contents:
    contents = msgspec.json.decode(archive.read(CONTENTS), type=Contents)
    if set(contents.migrations) - set(MigrationLoader(None).disk_migrations):
        raise Refused("A newer version of Misstep made this backup. Upgrade, then restore it.")
    if contents.postgresql > _server_major():
        raise Refused(f"This backup needs PostgreSQL {contents.postgresql} or newer, not {_server_major()}.")
    return contents


def _restore_files(archive: zipfile.ZipFile, report: Report) -> None:
    # Checkpoints are named by job number, so ones from an earlier database would be taken for this one's.
    for folder in (*settings.WORK.iterdir(), *settings.CACHE.iterdir()):
        disk.remove(folder)
    for entry in archive.infolist():
        if entry.filename.startswith(FILES):
            report(name := entry.filename.removeprefix(FILES))
            file = File(archive.open(entry))
            file.size = entry.file_size
            default_storage.save(name, file)


def _restore_database(dump: IO[bytes], contents: Contents) -> None:
    # pg_restore replaces the tables that it knows. Empty ones of a later version would be in its way.
    if set(MigrationRecorder(connection).applied_migrations()) - set(contents.migrations):
        for app in ("annotator", "axes", "sessions", "contenttypes"):
            call_command("migrate", app, "zero", verbosity=0, skip_checks=True)
    dump.seek(0)
    options = [
        "--single-transaction",
        "--clean",
        "--if-exists",
        "--no-owner",
        "--no-privileges",
        "--no-comments",
    ]
    try:
        with _client("pg_restore", *options, stdin=dump):
            pass
    finally:
        migrate()
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")


def _server_major() -> int:
    return connection.pg_version // 10000  # type: ignore[attr-defined]


@contextmanager
def _client(program: str, *arguments: str, **streams: Any) -> Iterator[subprocess.Popen[Any]]:
    """Run pg_dump or pg_restore on our database. The password goes by the environment, where `ps` is blind."""
    usable = {int(major): folder for major, folder in list_installations(program).items()}
    if max(usable) < _server_major():
        raise Refused(f"The database is PostgreSQL {_server_major()}. Install {program} of that version.")
    folder = usable.get(_server_major()) or usable[max(usable)]
    database: dict[str, Any] = settings.DATABASES["default"]
    names = {"host": "HOST", "port": "PORT", "dbname": "NAME", "user": "USER"}
    address: dict[str, Any] = {key: database[name] or None for key, name in names.items()}
    conninfo = make_conninfo(**address, **database["OPTIONS"])
    env = os.environ | ({"PGPASSWORD": str(database["PASSWORD"])} if database["PASSWORD"] else {})
    command = [str(folder / program), "--no-password", f"--dbname={conninfo}", *arguments]
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, env=env, stderr=errors, **streams) as client:
            yield client
        if client.returncode:
            errors.seek(0)
            raise Refused(f"{program} failed: {errors.read().decode(errors='replace').strip()}")
