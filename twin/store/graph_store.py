"""A large twin's graph as an indexed store in its cache, so that a query need not parse it."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from pyoxigraph import RdfFormat, Store, parse

from twin.store.cache import key_of
from twin.store.layout import CACHE, GRAPH
from twin.store.publishing import checksum

LARGE = 2_000_000  # bytes of Turtle, which take a tenth of a second to parse
BATCH = 8_000_000  # bytes that are read or loaded at a time; loading takes ten times as much memory
END = b" .\n"  # of a statement as we write it. A literal has no line break
MOST_FILES = 16  # of tables, which is as many as RocksDB opens at once. A confined query can open no more later
FEW = 0.25  # of a store's statements, up to which taking them out is quicker than starting afresh


def indexed(folder: Path, graph: Path) -> Path:
    """The folder of a store with the triples of `graph`, in the cache of the twin in `folder`.

    If need be it is made: from the store of the twin's own graph.ttl and what differs, or else anew. A graph that is
    small, or too large, or whose twin cannot be written, is given back as it is.
    """
    with suppress(OSError, SyntaxError, RuntimeError):
        if graph.stat().st_size >= LARGE:
            store = _place(folder, crc := checksum(graph))
            if not store.exists():
                store.parent.mkdir(exist_ok=True)
                with tempfile.TemporaryDirectory(dir=store.parent) as work:
                    if not _update(draft := Path(work, "store"), graph, folder):
                        _load(Store(draft), _prefixes(graph), _statements(graph))
                    if _tables(draft) > MOST_FILES:
                        Store(draft).optimize()
                    if checksum(graph) != crc:  # a sync has replaced it meanwhile
                        return graph
                    draft.rename(store)
            return store if _tables(store) <= MOST_FILES else graph
    return graph


def _place(folder: Path, crc: str | None) -> Path:
    return folder / CACHE / key_of("graph", crc)


def _tables(store: Path) -> int:
    return len([*store.glob("*.sst")])


def _update(draft: Path, graph: Path, folder: Path) -> bool:
    """Copy the store of the twin's graph.ttl to `draft`, and make it that of `graph`. False if that does not pay."""
    earlier = _place(folder, checksum(old := folder / GRAPH))
    if not earlier.exists():
        return False
    kept, known, gone = set(map(hash, _statements(graph))), set[int](), list[bytes]()
    for each in _statements(old):
        known.add(hash(each))
        if hash(each) not in kept:
            gone.append(each)
            if len(gone) > FEW * len(kept):
                return False
    touched = set(map(_subject, gone))  # another statement about one of these may have a triple that goes
    try:
        Store.read_only(str(earlier)).backup(draft)  # by hard links
        store = Store(draft)
        for quad in parse(_prefixes(old) + END.join([*gone, b""]), RdfFormat.TURTLE):
            store.remove(quad)
    except (OSError, RuntimeError):  # it is damaged
        shutil.rmtree(draft, ignore_errors=True)
        return False
    _load(store, _prefixes(graph), (s for s in _statements(graph) if hash(s) not in known or _subject(s) in touched))
    return True


def _load(store: Store, prefixes: bytes, statements: Iterable[bytes]) -> None:
    """Add the statements. The bulk loader would give the blank nodes new names in each batch, so it gets none."""
    batch, blank, size = list[bytes](), list[bytes](), 0
    for each in statements:
        (blank if b"_:" in each else batch).append(each + END)
        if (size := size + len(each)) > BATCH:
            store.bulk_load(b"".join([prefixes, *batch]), RdfFormat.TURTLE)
            batch, size = [], 0
    store.bulk_load(b"".join([prefixes, *batch]), RdfFormat.TURTLE)
    store.extend(parse(b"".join([prefixes, *blank]), RdfFormat.TURTLE))
    store.flush()


def _prefixes(graph: Path) -> bytes:
    with graph.open("rb") as file:
        return b"".join(takewhile(re.compile(rb"@prefix ").match, file))


def _statements(graph: Path) -> Iterator[bytes]:
    """Each with all its predicates and objects, and without its END."""
    with graph.open("rb") as file:
        file.seek(len(_prefixes(graph)))
        rest = b""
        while more := file.read(BATCH):
            *whole, rest = (rest + more).split(END)
            yield from whole


def _subject(statement: bytes) -> bytes:
    return statement[: statement.find(b" ")]
