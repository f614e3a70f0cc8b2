"""report.html: one file that holds its data, its scripts and plotly's, and is barred from loading anything else."""

import base64
import hashlib
from importlib.util import find_spec
from pathlib import Path

from exporters.report.content import Backdrop, Report
from exporters.report.packing import Packer

__all__ = ["Backdrop", "Report", "render"]

HERE = Path(__file__).parent
SCRIPTS = (
    "base",
    "tables",
    "summary",
    "scan",
    "plan",
    "charts",
    "trends",
    "sections",
    "space",
    "assets",
    "survey",
    "served",
)
POLICY = b"default-src 'none'; img-src data: blob:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


def render(report: Report, served: bool = False) -> bytes:
    """The HTML page. One that is `served` has a query box and a choice of epoch, and may call its own server."""
    packer = Packer()
    document, numbers = packer.encode(report.document(packer) | {"served": served})
    scripts = {
        b"plotly": _text(_plotly()),
        b"script": b"\n".join(_text(HERE / f"{name}.js") for name in (*SCRIPTS, "main")),
    }
    hashes = (b"'sha256-%b'" % base64.b64encode(hashlib.sha256(script).digest()) for script in scripts.values())
    parts = scripts | {
        b"policy": b"%b; script-src %b%b" % (POLICY, b" ".join(hashes), b"; connect-src 'self'" * served),
        b"style": _text(HERE / "page.css"),
        b"document": document,
        b"numbers": numbers,
    }
    pieces = _text(HERE / "page.html").split(b"@@")
    pieces[1::2] = [parts[name] for name in pieces[1::2]]
    return b"".join(pieces)


def _plotly() -> Path:
    """The path of plotly's script, found without the slow import of plotly."""
    package = find_spec("plotly")
    assert package and package.origin
    return Path(package.origin).parent / "package_data" / "plotly.min.js"


def _text(path: Path) -> bytes:
    """A file's bytes without carriage returns, as a browser hashes them for the content security policy."""
    return path.read_bytes().replace(b"\r", b"")
