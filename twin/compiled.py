"""How our hot loops are compiled: cached on disk, and free of the GIL so that threads can share them out."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable)

ROOT = Path(__file__).parents[1]
OUR_IMPORTS = re.compile(rb"^from ((?:twin|ontology)[\w.]*) import ([\w, ]*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    # numba looks only at a kernel's own file to see if its cache is stale, though the kernels and constants that it
    # imports are compiled in. It files a cache under the kernel's name, so the name stands for those files too.
    function.__qualname__ += "_" + _digest(function.__module__)
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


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
