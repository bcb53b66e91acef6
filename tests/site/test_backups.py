"""`misstep backup` and `misstep restore`, between two data folders."""

import io
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import connections

from annotator.domain.bench import releases
from annotator.domain.corpus import imports
from annotator.domain.errors import Conflict, Refused
from annotator.domain.operations import backups
from annotator.domain.people.accounts import create_token
from annotator.domain.verifiers import verifier_exports, verifiers
from annotator.storage import keep_folder
from tests.factories import add_solutions
from tests.labeling import seat, vote
from tests.programs import misstep

pytestmark = pytest.mark.django_db(transaction=True)
EXPORTS = {
    "labels.jsonl": [],
    "labels.csv": [],
    "labels.parquet": [],
    "release.zip": ["--release", "v1"],
}
AFTER_RESTORE = """
from pathlib import Path
from django.core.management import call_command
from annotator.domain.people.accounts import find_token
from annotator.models.verifiers import Verifier
from learning.engines.loading import load_network, load_tokenizer

for name, options in {exports!r}.items():
    call_command("export", "--project=algebra", "--out", Path({folder!r}, name), *options)
model = Verifier.objects.get().spec().model
load_tokenizer(model)
print(model.name, load_network(model).lm_head.weight.sum().item(), find_token({token!r}).user, sep="|")
"""


def elsewhere(function, *arguments):
    """On another connection, as another process would."""
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(function, *arguments).result()
        thread.submit(connections.close_all)
    return result


def test_a_restored_folder_gives_the_same_exports_and_a_verifier_that_loads(
    project, cast, rest, run_jobs, tmp_path
):
    from learning.engines.loading import load_network
    from learning.practice.tiny import new_model

    weights = new_model(tmp_path / "weights")
    keep_folder(tmp_path / "weights", "models/kept")
    verifiers.register_verifier(project.language_models.create(name="m", weights="models/kept"), "v")
    experts = seat(rest, cast.ann, cast.bob, cast.cy)
    vote(project, experts, 1, 1, 2, split="bench")
    add_solutions(project, 3, label=-1, subset="x ≤ π")
    releases.start_release(project, "v1")
    run_jobs()
    token = create_token(cast.ann)[1]
    for name, options in EXPORTS.items():
        call_command("export", "--project=algebra", "--out", tmp_path / name, *options)

    def label_meanwhile(name):
        if name == "the database":
            elsewhere(vote, project, experts, 0, 0, 0)

    backups.back_up(backup := tmp_path / "backup.zip", label_meanwhile)
    assert project.labels.count() == 5 and backup.stat().st_mode & 0o077 == 0

    env = os.environ | {"MISSTEP_HOME": str(home := tmp_path / "new home")}
    restored = misstep("restore", backup, env=env)
    assert restored.returncode == 0, restored.stderr
    script = AFTER_RESTORE.format(exports=EXPORTS, folder=str(home), token=token)
    loaded = misstep("shell", "-v0", "-c", script, env=env)
    expected = f"{home}/files/models/kept|{load_network(weights).lm_head.weight.sum().item()}|ann"
    assert loaded.stdout.strip() == expected, loaded.stderr
    assert all((home / name).read_bytes() == (tmp_path / name).read_bytes() for name in EXPORTS)


def test_an_upload_that_arrives_during_a_backup_is_in_it_though_its_import_ends_meanwhile(project, tmp_path):
    first = imports.keep_upload(project, ContentFile(b"first", "a"))
    late = []

    def go_on(name):
        if name == first.file.name:
            late.append(elsewhere(imports.keep_upload, project, ContentFile(b"late", "b")).file)
        elif name == "the database":
            late[0].storage.delete(late[0].name)

    backups.back_up(tmp_path / "backup.zip", go_on)
    assert zipfile.ZipFile(tmp_path / "backup.zip").read(f"files/{late[0].name}") == b"late"


def test_a_backup_holds_weights_and_leaves_out_their_export(tmp_path):
    names = ["models/trained/model.safetensors", f"{verifier_exports.FOLDER}/1/model.safetensors"]
    for name in names:
        default_storage.save(name, ContentFile(b"Weights."))
    backups.back_up(tmp_path / "backup.zip", print)
    held = zipfile.ZipFile(tmp_path / "backup.zip").namelist()
    assert [f"files/{name}" in held for name in names] == [True, False]


def test_neither_command_overwrites_anything(project, tmp_path):
    call_command("backup", tmp_path, stdout=io.StringIO())
    [backup] = tmp_path.iterdir()
    with pytest.raises(Refused, match="exists already"):
        call_command("backup", backup)
    with pytest.raises(Conflict, match="empty data folder"):
        call_command("restore", backup)


def test_a_backup_that_is_damaged_or_too_new_is_refused_before_the_database_is_touched(tmp_path):
    backups.back_up(path := tmp_path / "backup.zip", print)
    whole = path.read_bytes()
    with zipfile.ZipFile(newer := io.BytesIO(), "w") as archive:
        archive.writestr(
            "contents.json", '{"postgresql": 1, "migrations": [["annotator", "9999"]], "projects": []}'
        )
    flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    for content, cause in ((whole[:-100], "damaged"), (flipped, "CRC"), (newer.getvalue(), "newer version")):
        path.write_bytes(content)
        with pytest.raises(Refused, match=cause):
            backups.restore(path, pytest.fail)
