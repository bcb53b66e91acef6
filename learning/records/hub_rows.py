"""Rows of a Hugging Face dataset, streamed from the Hub or from a folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets

from learning.records.record import FileError

# Otherwise the library reports each load to its makers, even that of a local folder.
datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False

# What its authors held out stays held out. Any other split is a subset, as ProcessBench's are.
_FIELDS_OF_SPLIT = {"train": {}, "validation": {"split": "validation"}, "test": {"split": "bench"}}


def read_dataset(source: str) -> Iterator[dict[str, Any]]:
    """`source` is a folder or `owner/name`, which `:config` and `:config:split` may follow."""
    name, config, split, *_ = (source, "", "") if Path(source).is_dir() else (*source.split(":"), "", "")
    try:
        for part, rows in _load(name, config, split).items():
            fields = _FIELDS_OF_SPLIT.get(part, {"subset": part})
            for row in rows:
                yield fields | row
    except Exception as error:  # The library raises its own, the Hub's, Arrow's and the network's.
        raise FileError(f"Cannot read the dataset {name}: {error}") from None


def _load(name: str, config: str, split: str) -> dict[str, Any]:
    if any(Path(name, marker).exists() for marker in ("state.json", "dataset_dict.json")):
        loaded = datasets.load_from_disk(name)
    else:
        loaded = datasets.load_dataset(name, config or None, streaming=True)
    parts = dict(loaded) if isinstance(loaded, dict) else {"train": loaded}
    if split and split not in parts:
        raise ValueError(f"its splits are {', '.join(parts)}, not {split}.")
    return {split: parts[split]} if split else parts
