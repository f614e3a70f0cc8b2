"""The twin folder: made whole or not at all, and never over anything that exists."""

import errno
import json
import os
import secrets
import shutil
import signal
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from ontology.errors import RailtwinError
from ontology.manifest import FORMAT_VERSION, Manifest, Source

if TYPE_CHECKING:
    from ontology.model import Assets

MANIFEST, ASSETS, MODEL, GRAPH = "twin.json", "assets.json", "model.ifc", "graph.ttl"
RULES = "rules"  # the folder of the user's rules files
TWIN_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_URL, "https://w3id.org/railtwin")
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Twin:
    """A twin folder. What is not given is read from it."""

    def __init__(self, path: str | Path, manifest: Manifest | None = None, assets: "Assets | None" = None) -> None:
        self.path = Path(path)
        self.manifest = manifest or self._read_manifest()
        if assets is not None:
            self.assets = assets

    @cached_property
    def assets(self) -> "Assets":
        from ontology.model import Assets  # brings numpy, which a query does without

        with self.reading(ASSETS) as path:
            return Assets.model_validate_json(path.read_bytes())

    @property
    def rules(self) -> list[Path]:
        """The user's rules files that the twin was built with."""
        return sorted((self.path / RULES).glob("*.ttl"))

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """The path of one of the twin's files. A failure to read or parse it becomes a message."""
        path = self.path / name
        try:
            yield path
        except OSError as error:
            raise RailtwinError(f"{path}: cannot be read ({error.strerror}); restore it or build again") from error
        except (ValidationError, ValueError, SyntaxError) as error:
            raise RailtwinError(f"{path}: damaged; restore it, or build the twin again") from error

    def _read_manifest(self) -> Manifest:
        with self.reading(MANIFEST) as path:
            if not path.is_file():
                cause = f"not a twin, as it has no {MANIFEST}" if self.path.exists() else "no such folder"
                raise RailtwinError(f"{self.path}: {cause}; name a folder made by `railtwin build`")
            fields = json.loads(path.read_bytes())
            version = fields.get("format_version") if isinstance(fields, dict) else None
            if isinstance(version, int) and version > FORMAT_VERSION:
                raise RailtwinError(
                    f"{path}: has format {version}, and this railtwin reads up to {FORMAT_VERSION}; upgrade railtwin"
                )
            return Manifest.model_validate(fields)


def twin_id(sources: Iterable[Source]) -> str:
    """A UUID from the scans' contents, whatever their names and order."""
    return str(uuid.uuid5(TWIN_NAMESPACE, " ".join(sorted({source.sha256 for source in sources}))))


@contextmanager
def new_twin(out: str | Path) -> Iterator[Path]:
    """A hidden folder beside `out` that becomes `out` if the block ends well, and is removed otherwise."""
    target = Path(os.path.realpath(out))
    staging = target.parent / f".railtwin-{secrets.token_hex(6)}.partial"
    new_parents: list[Path] = []
    with _exit_on_termination():
        try:
            _refuse_if_taken(out, target)
            new_parents = [parent for parent in target.parents if not parent.exists()]
            staging.mkdir(parents=True)
            yield staging
            _move_into_place(out, staging, target)
        except OSError as error:
            mend = "free some space or choose another disk" if error.errno in NO_ROOM else "choose another place"
            raise RailtwinError(f"{out}: cannot be written ({error.strerror or error}); {mend}") from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            for parent in new_parents:
                with suppress(OSError):  # it stays if the twin, or anything else, is in it
                    parent.rmdir()


def write_twin(staging: Path, manifest: Manifest, assets: "Assets", rules: Sequence[str | Path] = ()) -> None:
    """Write every file of a twin whose last epoch left it with `assets`, and keep the user's `rules` files."""
    from exporters.graph import write_graph
    from exporters.ifc import write_ifc

    epoch = manifest.epochs[-1]
    folder = staging / "epochs" / f"{epoch.number:03}-{epoch.date or 'undated'}"
    folder.mkdir(parents=True)
    state = assets.model_dump_json()
    texts = {
        folder / "epoch.json": epoch.model_dump_json(indent=2),
        folder / ASSETS: state,
        staging / ASSETS: state,
        staging / MANIFEST: manifest.model_dump_json(indent=2),
    }
    for path, text in texts.items():
        path.write_bytes(f"{text}\n".encode())
    for number, rules_file in enumerate(map(Path, rules), 1):
        (staging / RULES).mkdir(exist_ok=True)
        (staging / RULES / f"{number:02}-{rules_file.stem[:50]}.ttl").write_bytes(rules_file.read_bytes())
    write_ifc(manifest, assets, staging / MODEL)
    write_graph(manifest, assets, staging / GRAPH)


def _refuse_if_taken(out: str | Path, target: Path) -> None:
    if (target / MANIFEST).exists():
        cause = "is a twin already, and a twin is never overwritten"
    elif target.exists() and not target.is_dir():
        cause = "is a file"
    elif target.exists() and any(target.iterdir()):
        cause = "is a folder that is not empty"
    elif target == Path.cwd() or os.path.ismount(target):
        cause = "is the current folder or a mount point, which a finished twin cannot replace"
    else:
        return
    raise RailtwinError(f"{out}: {cause}; name a new folder")


def _move_into_place(out: str | Path, staging: Path, target: Path) -> None:
    """Neither call can destroy data: both fail on a file, and on a folder that has been filled meanwhile."""
    try:
        with suppress(FileNotFoundError):
            target.rmdir()
        staging.rename(target)
    except OSError:
        _refuse_if_taken(out, target)
        raise


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind the stack as Ctrl-C does, unless the program has its own plans for them."""

    def unwind(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    fatal = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    taken = [number for number in fatal if in_main_thread and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
