"""SPARQL queries on a twin's graph."""

import json
import logging
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ontology.errors import RailtwinError
from ontology.guard import run_confined
from ontology.texts import as_text
from twin.queries.answer import Answer, Format

if TYPE_CHECKING:
    from twin.app.twin import Twin
    from twin.store.folder import When

__all__ = ["TIME_LIMIT", "Answer", "Format", "query", "shipped_queries"]

HERE = Path(__file__).parent
TIME_LIMIT = 30.0  # seconds, with the loading of the graph; that takes about 5 on 100 km
MAX_TIME_LIMIT = 86_400.0
MAX_QUERY_BYTES = 1_000_000  # room for ten thousand ids in a VALUES block

log = logging.getLogger(__name__)


def shipped_queries() -> dict[str, Path]:
    return {path.stem: path for path in sorted(HERE.glob("*.rq"))}


def check_timeout(timeout: float) -> None:
    if not 0 < timeout <= MAX_TIME_LIMIT:
        raise RailtwinError(f"--timeout {timeout:g}: give a time above 0 and up to {MAX_TIME_LIMIT:.0f} seconds")


def query(
    twin: "Twin | str | Path",
    query: str | Path,
    *,
    parameters: Mapping[str, object] | None = None,
    epoch: "When | None" = None,
    timeout: float = TIME_LIMIT,
) -> Answer:
    """Answer `query`: SPARQL text, the path of a file of it, or a shipped query's name. `epoch` picks a state.

    `parameters` take the place of the defaults in the query's `VALUES ?name { default }`.
    """
    from twin.app.twin import Twin  # `--help` lists the shipped queries, and should not wait for pydantic
    from twin.store.graph_store import indexed
    from twin.store.layout import GRAPH

    check_timeout(timeout)
    opened = (twin if isinstance(twin, Twin) else Twin(twin)).at(epoch)
    name, text = _query_text(query)
    with opened.derived(GRAPH, pinned=epoch is not None) as graph:
        job = opened.manifest.model_dump(include={"base_iri", "crs"}) | {"seconds": timeout}
        job["paths"] = [str(graph), str(indexed(opened.path, graph) if graph.parent == opened.path else graph)]
        job |= {"query": text, "parameters": {key: str(value) for key, value in (parameters or {}).items()}}
        job["checked"] = name.lower() not in shipped_queries()
        try:
            done = run_confined("twin.queries.engine", job, timeout)
        except subprocess.TimeoutExpired:
            raise RailtwinError(f"{name}: stopped after {timeout:g} s; narrow the query, or raise --timeout") from None
    if done.returncode < 0:
        raise RailtwinError(f"{name}: ran out of memory or is nested too deeply; narrow or simplify the query")
    reply = json.loads(done.stdout)
    if "refusal" in reply:
        raise RailtwinError(f"{graph if reply['of'] == 'graph' else name}: {reply['refusal']}")
    if reply["gaps"] and any(reply["gaps"].values()):
        from twin.queries.notes import notes

        for note in notes(reply["gaps"], opened.rules):
            log.warning("%s: %s", name, note)
    return Answer(reply["results"], reply.get("turtle"))


def _query_text(query: str | Path) -> tuple[str, str]:
    """What to call the query in a message, and its SPARQL."""
    shipped = shipped_queries()
    is_file = str(query).lower().endswith((".rq", ".sparql")) and not re.search(r"[{\n]", str(query))
    if isinstance(query, str) and not is_file and re.search(r"[{<\s]", query):
        name, data = "query", query.encode(errors="surrogatepass")
    else:
        name = str(query)
        try:
            with shipped.get(name.lower(), Path(query)).open("rb") as file:
                data = file.read(MAX_QUERY_BYTES + 1)
        except OSError as error:
            raise RailtwinError(
                f"{name or 'query'}: cannot be read ({error.strerror}); give SPARQL, a .rq file, "
                f"or one of {', '.join(shipped)}"
            ) from error
    if len(data) > MAX_QUERY_BYTES:
        raise RailtwinError(f"{name}: longer than {MAX_QUERY_BYTES:,} bytes; split the query")
    return name, as_text(data, name)
