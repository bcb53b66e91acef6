"""Shared files, in a folder and on a real S3 server."""

import errno
import io
import shutil
from types import SimpleNamespace

import pytest
from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from annotator import storage
from annotator.local import disk
from learning.types import MisstepError
from tests import servers


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with servers.s3(tmp_path_factory.mktemp("s3")) as variables:
        yield variables


@pytest.fixture
def folder(settings, tmp_path):
    options = {"location": tmp_path / "files", "allow_overwrite": True}
    settings.STORAGES = {"default": {"BACKEND": "annotator.storage.FolderStorage", "OPTIONS": options}}
    return tmp_path / "files"


@pytest.fixture
def on_s3(bucket, settings, tmp_path, monkeypatch):
    for name, value in bucket.items():
        monkeypatch.setenv(name, value)
    options = {"bucket_name": "team", "location": tmp_path.name}
    settings.STORAGES = {"default": {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": options}}
    settings.CACHE = tmp_path / "cache"


@pytest.fixture(params=["folder", "on_s3"])
def either(request):
    request.getfixturevalue(request.param)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def read(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_folder_comes_back_as_it_was_last_kept(either, tmp_path):
    first = {"model.safetensors": b"old", "stale.json": b"{}"}
    second = {"model.safetensors": bytes(range(256)) * 40_000, "inner/empty": b""}
    storage.keep_folder(write(tmp_path / "other", {"x": b"x"}), "weights/10")
    for number, files in enumerate((first, second)):
        storage.keep_folder(write(tmp_path / str(number), files), "weights/1")
        assert read(storage.local_folder("weights/1")) == files
    assert list(storage.list_files()) == [
        "weights/1/model.safetensors",
        "weights/1/inner/empty",
        "weights/10/x",
    ]


def test_a_dropped_file_leaves_no_copy(either):
    path = storage.local_file(default_storage.save("uploads/a", ContentFile(b"rows")))
    assert path.read_bytes() == b"rows"
    storage.drop_file("uploads/a")
    assert not path.exists() and not default_storage.exists("uploads/a")


def test_a_host_on_the_wrong_bucket_is_told_so(on_s3):
    with pytest.raises(MisstepError, match="MISSTEP_FILES"):
        storage.local_folder("weights/7")


def test_no_other_user_can_read_a_stored_file(folder):
    default_storage.save("releases/1/bench.jsonl", ContentFile(b"rows"))
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.rglob("*"))} == {0}


def test_a_write_that_fails_half_way_leaves_the_earlier_file(folder):
    class Failing(io.BytesIO):
        def read(self, size):
            if self.tell():
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().read(2)

    default_storage.save("kept", ContentFile(b"whole"))
    with pytest.raises(OSError) as raised:
        default_storage.save("kept", File(Failing(b"never whole")))
    assert disk.is_full_disk(raised.value)
    assert read(folder) == {"kept": b"whole"}


def test_no_file_takes_the_room_that_the_database_needs(folder, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda place: SimpleNamespace(free=disk.RESERVE_BYTES + 4))
    default_storage.save("fits", ContentFile(b"1234"))
    with pytest.raises(disk.DiskFull):
        default_storage.save("does-not", ContentFile(b"12345"))
    assert list(read(folder)) == ["fits"]
