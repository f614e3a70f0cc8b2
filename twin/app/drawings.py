"""A twin's plan, long sections and cross-sections, as a PDF or a DXF."""

from pathlib import Path

from exporters.drawings.cross_sections import cross_section_pages
from exporters.drawings.long_section import long_section_pages
from exporters.drawings.page import Page, frame
from exporters.drawings.plan import plan_pages
from ontology.errors import RailtwinError
from ontology.model import Project
from twin.app.twin import Twin
from twin.deliver.cross_sections import cuts_of
from twin.runtime.optional import require


def write_drawings(twin: Twin, which: str, path: Path) -> None:
    """Write the "plan", the "long section" or the "cross-sections". If `which` is empty, all three."""
    project = twin.present.assets.project or Project()
    if not (pages := pages_of(twin, which)):
        cause = (
            "no track" if not twin.present.assets.tracks else "no slice of a scan at the chainages that are asked for"
        )
        raise RailtwinError(f"{path.name}: there is nothing to draw, as {twin.path} has {cause}")
    if path.suffix.lower() == ".pdf":
        require("exporters.drawings.pdf", f"{path.name}: this format").write_pdf(pages, twin.manifest, project, path)
    else:
        require("exporters.drawings.cad", f"{path.name}: this format").write_pages(pages, twin.manifest, project, path)


def pages_of(twin: Twin, which: str = "") -> list[Page]:
    assets, pages = twin.present.assets, list[Page]()
    project = assets.project or Project()
    if which in ("", "plan"):
        pages += plan_pages(assets, project)
    if which in ("", "long section"):
        pages += long_section_pages(assets, project)
    if which in ("", "cross-sections"):
        delivery = twin.present.delivery()
        criteria = delivery.inspected.inspection.criteria
        pages += cross_section_pages(
            cuts_of(delivery), criteria.outline + ", assumed" * criteria.outline_assumed, project
        )
    frame(pages, twin.manifest, project)
    return pages
