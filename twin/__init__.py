"""Railway laser scans in, a digital twin out. Each command of `railtwin` is the function of the same name here."""

import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

from twin.optional import require

if TYPE_CHECKING:
    from ontology.errors import RailtwinError
    from twin.compare.command import compare
    from twin.explaining import explain
    from twin.exporting import export
    from twin.history import log, refresh, undo
    from twin.learn.classifying import classify
    from twin.learn.training import train
    from twin.pipeline import build, sync
    from twin.queries import query
    from twin.simulate import simulate
    from twin.store import Twin
    from twin.web.command import serve

__all__ = [
    "RailtwinError",
    "Twin",
    "build",
    "classify",
    "compare",
    "explain",
    "export",
    "log",
    "query",
    "refresh",
    "serve",
    "simulate",
    "sync",
    "train",
    "undo",
]

# Imported on first use, so that a query does not wait for the compiler that a build needs.
_HOMES = {
    "RailtwinError": "ontology.errors",
    "Twin": "twin.store",
    "build": "twin.pipeline",
    "classify": "twin.learn.classifying",
    "compare": "twin.compare.command",
    "explain": "twin.explaining",
    "export": "twin.exporting",
    "log": "twin.history",
    "query": "twin.queries",
    "refresh": "twin.history",
    "serve": "twin.web.command",
    "simulate": "twin.simulate",
    "sync": "twin.pipeline",
    "train": "twin.learn.training",
    "undo": "twin.history",
}


class _Package(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(require(_HOMES[name], f"`{name}`"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing a submodule binds it here, where it would hide the function of the same name.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *_HOMES})


sys.modules[__name__].__class__ = _Package
