"""Compiles hot loops with numba: cached on disk, and free of the GIL so that threads can run them in parallel."""

import hashlib
import logging
import pickle
import re
import sys
import tempfile
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from twin.runtime import ROOT

Function = TypeVar("Function", bound=Callable)

OUR_IMPORTS = re.compile(
    rb"^(?:from|import) ((?:twin|exporters|ontology)[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE
)
OPTIONS = {"nogil": True, "error_model": "numpy"}
CHECKSUM = 4  # bytes at the end of a cached file

log = logging.getLogger("twin.compiled")  # the name that the manual gives


def kernel(function: Function) -> Function:
    """A decorator that compiles a module's top-level function on first use, or loads it from the cache."""
    compiled = numba.njit(**OPTIONS)(function)
    compiled._cache = _Cache(function)
    return cast(Function, compiled)


class _Cache(NullCache):
    """A file for each kernel and signature, named after all that went into it, and written whole or not at all.

    numba's own cache numbers its files through an index, so that two processes can file different code under one
    number. It also misses a change in what a kernel imports, and refuses to run where it can write nowhere.
    """

    def __init__(self, function: Callable) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The cached code or None, without importing numba's whole compiler, which takes a third of a second."""
        rtsys.initialize(context)
        name = self._name(signature, context.codegen())
        for folder in _folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                if content[:-CHECKSUM] and _checksum(content[:-CHECKSUM]) == content[-CHECKSUM:]:
                    made_for, parts = pickle.loads(content)
                    if made_for == signature:  # two types can have one name
                        return CompileResult._rebuild(context, *parts)
        _announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        folder = _writable_folder()
        if folder is None or result.library.has_dynamic_globals:  # addresses that only this process has
            return
        content, draft = dumps((signature, result._reduce())), folder / f"{uuid.uuid4().hex}.tmp"
        try:
            draft.write_bytes(content + _checksum(content))
            draft.replace(folder / self._name(signature, result.codegen))
        except OSError:  # a full disk costs only the next run's time
            with suppress(OSError):
                draft.unlink()

    def _name(self, signature: Any, codegen: Any) -> str:
        module, name = self._function.__module__, self._function.__qualname__
        source = _digest(Path(self._function.__code__.co_filename))
        toolchain = sys.implementation.cache_tag, numba.__version__, codegen.magic_tuple(), OPTIONS
        key = ascii([source, *map(str, signature), toolchain])
        return f"{module}.{name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"


@cache
def _folders() -> list[Path]:
    """Where kernels are looked for. A shared temporary folder will not do, as others could put code in it."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "railtwin").absolute()]
    usual = ROOT / "twin" / "__pycache__" / "kernels", Path(user_cache_dir("railtwin", appauthor=False))
    return [folder for folder in usual if folder.is_absolute()]  # a user with no home has a plain "~"


@cache
def _writable_folder() -> Path | None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


@cache
def _announce() -> None:
    """Log, once in a process, that compiling has begun. numba compiles under a lock, so threads do not race here."""
    doing = "compiling for this machine, which takes up to a minute"
    if _writable_folder():
        log.info("%s; later runs skip this", doing)
    else:
        folder, hint = _folders()[-1], "set NUMBA_CACHE_DIR to a folder of your own"
        log.warning("%s; every run will, as %s cannot be written; %s", doing, folder, hint)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(CHECKSUM)


@cache
def _digest(path: Path) -> str:
    """The SHA-256 of a module and all that it imports from us, as kernels and constants there are compiled in."""
    modules = [path] if path.is_file() else []
    for module in modules:  # grows as it is walked, and ends where imports run in a circle
        modules += [each for each in _imports(module) if each not in modules]
    return hashlib.sha256(b"".join(map(_source, modules))).hexdigest()


@cache
def _imports(path: Path) -> list[Path]:
    """The files of ours that a module imports at its top level: modules, and packages' `__init__.py`."""
    names = [
        ROOT.joinpath(*parent.decode().split("."), child.decode())
        for parent, children in OUR_IMPORTS.findall(_source(path))
        for child in (b"", *re.findall(rb"\w+", children))
    ]
    files = (file for name in names for file in (name.with_suffix(".py"), name / "__init__.py"))
    return [file for file in dict.fromkeys(files) if file.is_file()]


_source = cache(Path.read_bytes)
