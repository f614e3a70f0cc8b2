"""The owner's names: carried into the history, and each for one asset."""

from collections import Counter

from ontology.changes import Change, patch_name
from ontology.errors import RailtwinError
from ontology.history import Record
from ontology.model import Assets
from twin.corrections import CORRECTIONS
from twin.corrections.schema import Surveyed
from twin.inputs.lookup import fold
from twin.inputs.toml_files import entry


def renamed(record: Record, names: dict[str, str]) -> Record:
    """A record with the owner's `names`, which are by id."""

    def called(change: Change) -> str:
        if change.asset is None and change.track in names:
            return patch_name(change.kind, names[change.track])
        return names.get(change.asset or "", change.name)

    changes = [change.model_copy(update={"name": called(change)}) for change in record.changes]
    states = [each.model_copy(update={"name": names[each.id]}) if each.id in names else each for each in record.states]
    return record.model_copy(update={"changes": changes, "states": states})


def refuse_shared_names(twin: Surveyed, assets: Assets) -> None:
    """Refuse a new name that another asset has. Names are final by now, so two assets may swap theirs."""
    if not twin.corrections.rename:
        return
    bearers = Counter(fold(each.name) for some in (assets.tracks, assets.named(), assets.transients) for each in some)
    for index, rename in reversed(list(enumerate(twin.corrections.rename))):
        if bearers[fold(rename.name)] > 1:
            raise RailtwinError(
                f"{twin.path / CORRECTIONS}: {entry('rename', index)}: another asset is called {rename.name!r}; "
                "choose another name, or rename that one too"
            )
