"""Folders of weights, kept by a name that stays valid when the data folder moves."""

import shutil
from pathlib import Path

from django.conf import settings


def local_folder(name: str) -> Path:
    return Path(settings.MEDIA_ROOT) / name


def keep_folder(source: Path, name: str) -> None:
    """Copy a finished folder into storage. Repeating it is safe."""
    shutil.copytree(source, local_folder(name), dirs_exist_ok=True)
