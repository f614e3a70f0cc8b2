"""The REST API, under /api."""

import datetime
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Generic, Literal, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from exporters.features import TRACK
from ontology.changes import Change, Happening
from ontology.detections import Point
from ontology.inspection import QUANTITIES, Defect, Level, Trend, Verdict
from ontology.manifest import Crs
from ontology.model import Asset, Assets, Day, Mast, Object, Switch, Track, Wire
from ontology.systems import to_crs84
from ontology.vocabulary import RT, property_iri
from twin.app.export import export
from twin.app.twin import Twin
from twin.queries import shipped_queries
from twin.store.layout import DERIVED
from twin.web.places import PlaceHistory, histories_at
from twin.web.refusals import known_parameters, refuse_unknown
from twin.web.views import View, Viewed

MOST_ITEMS = 10_000  # in one answer
TABLES = ("findings.csv", "closed-findings.csv", "trends.csv", "geometry.csv")
SHEETS = (
    "sheets.xlsx",
    "asset-list.csv",
    "stagger.csv",
    "platforms.csv",
    "intervals.csv",
    "tamping.csv",
    "clearances.csv",
    "signoffs.csv",
)
DRAWINGS = ("drawings.pdf", "long-section.dxf", "cross-sections.dxf")
EXPORTS = (*TABLES, *SHEETS, *DRAWINGS, "assets.csv", "twin.gpkg", "twin.geojson", "twin.dxf", "alignments.xml")
DOWNLOADS = (*DERIVED, "graph.jsonld", *EXPORTS)

Item = TypeVar("Item")
router = APIRouter(prefix="/api", tags=["Twin"], dependencies=[Depends(known_parameters)])


class Page(BaseModel, Generic[Item]):
    total: int = Field(description="How many fit the filters, on all pages.")
    items: list[Item]


class Window(BaseModel):
    offset: Annotated[int, Query(ge=0)] = 0
    limit: Annotated[int, Query(ge=1, le=MOST_ITEMS)] = 1000

    def of(self, items: Sequence) -> dict:
        return {"total": len(items), "items": items[self.offset : self.offset + self.limit]}


class Survey(BaseModel):
    number: int
    date: datetime.date | None


class About(BaseModel):
    id: str
    crs: Crs | None
    base_iri: str
    epochs: list[Survey]
    downloads: list[str]


class Listed(BaseModel):
    id: str
    name: str
    type: str = Field(description="The IRI of its class.")
    confidence: float
    date: Day = Field(description="Of its measurements; of a track, the newest.")
    position: Point = Field(description="Its foot; a track's start.")
    track: str | None = Field(None, description="The id of the nearest track.")
    chainage: float | None = Field(None, description="Metres along the line, as for findings.")
    station: float | None = Field(None, description="Metres from that track's start.")


Windowed = Annotated[Window, Depends()]
OnTrack = Annotated[str | None, Query(description="A track's name or id.")]


@router.get("/twin")
def about(request: Request) -> About:
    """The twin's system, its epochs, and what can be downloaded."""
    manifest = Twin(request.app.state.views.path).manifest
    names = [name for name in DOWNLOADS if to_crs84(manifest.crs) or not name.endswith(".geojson")]
    return About.model_validate(manifest.model_dump() | {"downloads": names})


@router.get("/assets", response_model=Page[Listed])
def assets(
    view: Viewed,
    window: Windowed,
    of_class: Annotated[
        str | None, Query(alias="class", description="Such as Mast, or an IRI. Subclasses fit.")
    ] = None,
    track: OnTrack = None,
) -> dict:
    """Tracks, and then all other assets."""
    every, on = view.twin.present.assets, _id(view, track)
    wanted = of_class and property_iri(of_class.removeprefix("rt:"))
    if wanted:
        refuse_unknown("class", wanted.removeprefix(RT), [iri.removeprefix(RT) for iri in view.classes])
    rows = [_listed(each) for each in view.things.values() if not wanted or wanted in _classes(every, each)]
    return window.of([row for row in rows if on in (None, row.track)])


@router.get("/assets/{asset:path}")
def asset(view: Viewed, asset: str) -> Track | Switch | Mast | Wire | Object:
    """All of one asset, with the rules that named it. `asset` is its name, id or IFC GlobalId."""
    return view.find(asset)  # type: ignore[return-value]


@router.get("/findings", response_model=Page[Defect])
def findings(
    view: Viewed,
    window: Windowed,
    verdict: Verdict | None = None,
    quantity: str | None = None,
    track: OnTrack = None,
    state: Literal["open", "closed"] = "open",
) -> dict:
    """Where a limit is passed, or the scan cannot tell: the worst first, or the latest to close. Lengths are metres."""
    wanted, inspection = _about(view, quantity, track) | {"verdict": verdict}, view.twin.present.inspection
    return window.of(_fitting(inspection.findings if state == "open" else inspection.closed, wanted))


@router.get("/trends", response_model=Page[Trend])
def trends(
    view: Viewed,
    window: Windowed,
    level: Annotated[Level | None, Query(description="Of the limit that it is heading for.")] = None,
    quantity: str | None = None,
    track: OnTrack = None,
) -> dict:
    """What changes steadily; the soonest to reach a limit first. Lengths are metres, and rates are a year's."""
    wanted = _about(view, quantity, track) | {"level": level}
    return window.of(_fitting(view.twin.present.inspection.trends, wanted))


@router.get("/history", response_model=Page[PlaceHistory])
def history(
    view: Viewed,
    window: Windowed,
    track: Annotated[str, Query(description="A track's name or id.")],
    chainage: Annotated[float, Query(allow_inf_nan=False, description="Metres along the line.")],
    quantity: str | None = None,
) -> dict:
    """Each survey's values at one place, by quantity. A twin of one survey has none. Lengths are metres."""
    wanted = _about(view, quantity, track)
    series = _fitting(view.twin.present.inspection.history, wanted)
    return window.of([place for past in series for place in histories_at(past, chainage)])


@router.get("/changes", response_model=Page[Change])
def changes(view: Viewed, window: Windowed, change: Happening | None = None, kind: str | None = None) -> dict:
    """What the epoch found to differ from the one before it."""
    if kind is not None:
        refuse_unknown("kind", kind, view.kinds)
    return window.of(_fitting(view.twin.changes, {"change": change, "kind": kind}))


@router.get("/queries")
def queries() -> dict[str, str]:
    """The shipped SPARQL queries, by name."""
    return {name: path.read_text(encoding="utf-8") for name, path in shipped_queries().items()}


@router.get("/downloads/{name}", response_class=Response)
def download(request: Request, view: Viewed, name: str) -> Response:
    """One of the files that /api/twin lists."""
    if name not in DOWNLOADS:
        raise HTTPException(404, f"there is no such download; ask for one of {', '.join(DOWNLOADS)}")
    if name in DERIVED:
        content = view.twin.content(name)
    else:
        with request.app.state.exporting, tempfile.TemporaryDirectory(prefix="railtwin-") as folder:
            content = export(view.twin, Path(folder, name)).read_bytes()
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type="application/octet-stream", headers=headers)


def _id(view: View, name: str | None) -> str | None:
    return None if name is None else view.find(name).id


def _about(view: View, quantity: str | None, track: str | None) -> dict[str, str | None]:
    """The filters by quantity and by track, if both exist."""
    if quantity is not None:
        refuse_unknown("quantity", quantity, QUANTITIES)
    return {"quantity": quantity, "track": _id(view, track)}


def _fitting(items: Sequence[Item], wanted: dict[str, str | None]) -> list[Item]:
    return [item for item in items if all(value in (None, getattr(item, name)) for name, value in wanted.items())]


def _classes(every: Assets, asset: Asset | Track) -> list[str]:
    return [*([TRACK] if isinstance(asset, Track) else every.classes[asset.type].lineage), *asset.also]


def _listed(asset: Asset | Track) -> Listed:
    if isinstance(asset, Track):
        return Listed.model_validate(
            dict(asset) | {"type": TRACK, "date": asset.date, "position": asset.centreline[0], "chainage": None}
        )
    track = next(iter(asset.relations.get("nearestTrack", [])), None)
    place = {name: asset.facts.get(name) for name in ("chainage", "station")}
    return Listed.model_validate(dict(asset) | place | {"track": track})
