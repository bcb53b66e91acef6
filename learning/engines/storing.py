"""Paying for each sample once. Work that is run again replays from the store, and so it resumes."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec

from learning.engines.interface import Engine, Reply, Request
from learning.types import Completion, Message, Sampling


class Stored(NamedTuple):
    """Samples `first` and onwards of the prompt and settings that gave `key`."""

    key: bytes
    first: int
    completions: list[Completion]


class Store(Protocol):
    def load(self, keys: Collection[bytes]) -> Iterable[Stored]: ...

    def save(self, batches: list[Stored]) -> None: ...


def storage_key(messages: list[Message], sampling: Sampling) -> bytes:
    return blake2b(msgspec.json.encode([messages, sampling]), digest_size=16).digest()


def load_samples(store: Store, keys: Collection[bytes]) -> dict[bytes, dict[int, Completion]]:
    """Completions by key and sample number. Where two jobs drew one sample, the first stored stands."""
    samples: dict[bytes, dict[int, Completion]] = defaultdict(dict)
    for batch in store.load(keys):
        for number, completion in enumerate(batch.completions, batch.first):
            samples[batch.key].setdefault(number, completion)
    return samples


class StoringEngine:
    """An engine that asks another only for the samples that the store lacks."""

    def __init__(self, engine: Engine, store: Store) -> None:
        self.engine, self.store = engine, store
        self.reused = 0
        self._submitted: list[Request] = []

    @property
    def capacity(self) -> int:
        return self.engine.capacity

    def submit(self, request: Request) -> None:
        self._submitted.append(request)

    def collect(self) -> list[Reply]:
        return self._replay() or self._draw()

    def _replay(self) -> list[Reply]:
        requests, self._submitted = self._submitted, []
        keys = [storage_key(request.messages, request.sampling) for request in requests]
        samples = load_samples(self.store, set(keys)) if keys else {}
        replies = []
        for request, key in zip(requests, keys, strict=True):
            known: list[Completion] = []
            while len(known) < request.n and (found := samples[key].get(request.first + len(known))):
                known.append(found)
            self.reused += len(known)
            if rest := request.n - len(known):
                first = request.first + len(known)
                self.engine.submit(
                    Request(request.messages, request.sampling, rest, first, (request, key, known))
                )
            else:
                replies.append(Reply(request, known))
        return replies

    def _draw(self) -> list[Reply]:
        replies, batches = [], []
        for reply in self.engine.collect():
            request, key, known = reply.request.tag
            replies.append(Reply(request, known + reply.completions, reply.prompt_tokens))
            # A refusal cost nothing, and the model may be given a longer context later.
            if reply.completions[0].finish != "too_long":
                batches.append(Stored(key, reply.request.first, reply.completions))
        self.store.save(batches)
        return replies


class Journal:
    """A store in one file, for work on files. `model` keeps one model's samples from another's."""

    def __init__(self, path: Path, model: str) -> None:
        self._model = model
        self._file = sqlite3.connect(path)
        self._file.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS samples (model, key, first, completions);"
            "CREATE INDEX IF NOT EXISTS by_key ON samples (key);"
        )

    def load(self, keys: Collection[bytes]) -> Iterable[Stored]:
        query = "SELECT first, completions FROM samples WHERE key = ? AND model = ? ORDER BY rowid"
        for key in keys:
            for first, packed in self._file.execute(query, (key, self._model)):
                yield Stored(key, first, msgspec.msgpack.decode(packed, type=list[Completion]))

    def save(self, batches: list[Stored]) -> None:
        rows = [(self._model, key, first, msgspec.msgpack.encode(own)) for key, first, own in batches]
        with self._file:
            self._file.executemany("INSERT INTO samples VALUES (?, ?, ?, ?)", rows)

    def close(self) -> None:
        self._file.close()
