"""Keeps what is slow to derive from the epochs. All of it may be deleted at any time."""

import hashlib
import shutil
import uuid
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TypeVar

import zstandard
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from twin.runtime.jobs import code_digest
from twin.runtime.memory import few_collections, release
from twin.store.layout import CACHE

Value = TypeVar("Value")
Model = TypeVar("Model", bound=BaseModel)

LEVEL = 1  # of Zstandard, which is then about as quick as a disk


def dumped(model: BaseModel) -> bytes:
    """A line with the sizes of what follows: the model's JSON, and then its columns as they lie in memory."""
    blobs: list[bytes] = []
    parts = [to_json(model, context=blobs), *blobs]
    return b"".join([to_json([*map(len, parts)]), b"\n", *parts])


def loaded(kind: type[Model], content: bytes) -> Model:
    """The inverse of `dumped`."""
    start = content.index(b"\n") + 1
    text, *blobs = (content[a:b] for a, b in pairwise(accumulate(from_json(content[:start]), initial=start)))
    return kind.model_validate_json(text, context=blobs)


def key_of(*parts: object) -> str:
    """The name of what this release derives from `parts`."""
    return hashlib.sha256(repr((code_digest(), parts)).encode()).hexdigest()[:32]


def cached(folder: Path, key: str, parse: Callable[[bytes], Value]) -> Value | None:
    """What the twin's cache holds under a key. None if that is missing or damaged."""
    with suppress(OSError, ValueError, zstandard.ZstdError):
        with zstandard.open(folder / CACHE / key) as file:
            content = file.read()
        return parse(content)
    return None


def keep(folder: Path, key: str, content: bytes) -> None:
    """Put an entry in the cache, whole or not at all, if there is room."""
    draft = folder / CACHE / uuid.uuid4().hex
    with suppress(OSError):
        try:
            draft.parent.mkdir(exist_ok=True)
            draft.write_bytes(zstandard.ZstdCompressor(LEVEL, write_checksum=True).compress(content))
            draft.replace(draft.with_name(key))
        finally:
            draft.unlink(missing_ok=True)


def made_and_kept(folder: Path, key: str, make: Callable[[], Model]) -> Model:
    keep(folder, key, dumped(model := make()))
    return model


def keep_made(folder: Path, key: str, make: Callable[[], BaseModel]) -> None:
    """For another process, whose results would otherwise wait in memory for their turn."""
    with few_collections():
        made_and_kept(folder, key, make)
    release()


def keep_only(folder: Path, entries: Mapping[str, Callable[[], bytes]], others: Collection[str]) -> None:
    """Make the cache hold these entries, and nothing more but those of the `others` that it has. Hold the lock."""
    with suppress(OSError):
        (folder / CACHE).mkdir(exist_ok=True)
        known = {path.name for path in (folder / CACHE).iterdir()}
        for key in known.difference(entries, others):
            (shutil.rmtree if (path := folder / CACHE / key).is_dir() else Path.unlink)(path)
        for key in entries.keys() - known:
            release()
            keep(folder, key, entries[key]())
