"""The twin folder. twin.json names the epochs, epochs/ holds them, and all else is derived from those."""

from twin.store.files import MANIFEST, exit_on_termination
from twin.store.folder import Twin, When
from twin.store.present import ASSETS, CHANGES, DERIVED, GRAPH, MODEL
from twin.store.publishing import is_fresh
from twin.store.writing import OWN_NAMES, new_twin, republish, rules_in_force, twin_id, updating, write_twin

__all__ = [
    "ASSETS",
    "CHANGES",
    "DERIVED",
    "GRAPH",
    "MANIFEST",
    "MODEL",
    "OWN_NAMES",
    "Twin",
    "When",
    "exit_on_termination",
    "is_fresh",
    "new_twin",
    "republish",
    "rules_in_force",
    "twin_id",
    "updating",
    "write_twin",
]
