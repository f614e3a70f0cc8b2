"""How our hot loops are compiled: cached on disk, and free of the GIL so that threads can share them out."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable)

ROOT = Path(__file__).parents[1]
OUR_IMPORTS = re.compile(rb"^from ((?:twin|ontology)[\w.]*) import ([\w, ]*)", re.MULTILINE)


class _QuickCache(FunctionCache):
    """Loads machine code without first importing numba's whole compiler, which takes a third of a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    # numba looks only at a kernel's own file to see if its cache is stale, though the kernels and constants that it
    # imports are compiled in. It files a cache under the kernel's name, so the name stands for those files too.
    function.__qualname__ += "_" + _digest(function.__module__)
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


@cache
def _digest(module: str) -> str:
    """Of a module's source and of all that it imports from us. Empty for a package or any other name."""
    path = ROOT.joinpath(*module.split(".")).with_suffix(".py")
    if not path.is_file():
        return ""
    source = path.read_bytes()
    imported = [
        _digest(name.decode())
        for parent, names in OUR_IMPORTS.findall(source)
        for name in (parent, *(parent + b"." + child for child in re.findall(rb"\w+", names)))
    ]
    return hashlib.sha256(source + "".join(imported).encode()).hexdigest()[:8]
