"""Looks up an asset by what a user calls it."""

import difflib
from collections import defaultdict
from collections.abc import Iterable
from unicodedata import normalize

from exporters.ids import global_id
from ontology.errors import RailtwinError

MIN_PREFIX = 4  # characters of an id; fewer would be taken for a misspelt name
MOST_SHOWN = 8  # names in one message
LISTING = "`railtwin query TWIN assets`"


class Directory:
    """An index of (id, name) pairs; an id may have several names. `former` pairs match nothing, but explain why not."""

    def __init__(
        self, entries: Iterable[tuple[str, str]], base_iri: str, former: Iterable[tuple[str, str]] = ()
    ) -> None:
        self._base_iri = base_iri
        self._former = {fold(name): asset for asset, name in former}
        self._names: dict[str, str] = {}
        self._ids: dict[str, set[str]] = defaultdict(set)
        for asset, name in dict.fromkeys(entries):
            self.add(asset, name)

    def add(self, asset: str, name: str) -> None:
        self._names[asset] = name
        for key in fold(name), asset, global_id(asset):
            self._ids[key].add(asset)

    def matches(self, text: str) -> list[str]:
        """The ids that fit `text`: a name, in any case; an id, or its start; or an IRI or IFC GlobalId."""
        wanted = text.strip().removeprefix(self._base_iri)
        folded = fold(wanted)
        found = self._ids.get(wanted) or self._ids.get(folded)
        return sorted(found or (each for each in self._names if len(folded) >= MIN_PREFIX and each.startswith(folded)))

    def find(self, text: str, where: object) -> str:
        """The one id that fits. `where` opens the message if there is none, or more."""
        found = self.matches(text)
        if len(found) > 1:
            ids = some([f"{each} ({self._names[each]})" for each in found])
            raise RailtwinError(f"{where}: {text!r} fits {len(found)} assets; give one of {ids}")
        if not found and (asset := self._former.get(fold(text))):
            if asset in self._names:
                raise RailtwinError(f"{where}: {text!r} is now called {self._names[asset]!r}; use that name")
            raise RailtwinError(f"{where}: {text!r} is no longer in the twin; {LISTING} lists what is")
        if not found:
            near = difflib.get_close_matches(text.strip().capitalize(), list(self._names.values()), 1)
            hint = f"did you mean {near[0]!r}?" if near else f"{LISTING} lists them"
            raise RailtwinError(f"{where}: the twin has no asset {text!r}; {hint}")
        return found[0]


def fold(name: str) -> str:
    """A name's key for comparing, which ignores case, spacing and Unicode composition."""
    return plain(normalize("NFC", name))


def plain(name: str) -> str:
    return " ".join(name.casefold().split())


def some(names: list[str], most: int = MOST_SHOWN) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
