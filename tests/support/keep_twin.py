"""Writes the twin of the present format that later releases must open: python tests/support/keep_twin.py

Once a release has gone out with a format, its twin is never made again.
"""

import shutil
import tempfile
from pathlib import Path

import twin
from ontology.manifest import FORMAT_VERSION

ROOT = Path(__file__).resolve().parents[2]
CORRECTIONS = """[[rename]]
asset = "Track 1"
name = "Up main"

[[reclassify]]
asset = "Cabinet 1"
class = "Sign"

[[delete]]
asset = "Buffer stop 1"

[[add]]
name = "Relay room"
class = "Cabinet"
position = [500250.0, 6681482.0, 119.2]
height = 2.2
"""
REMADE = shutil.ignore_patterns(".*", "model.ifc", "graph.ttl", "report.html")  # any command derives them again

if __name__ == "__main__":
    kept = ROOT / "tests" / "kept" / f"format-{FORMAT_VERSION}"
    with tempfile.TemporaryDirectory() as scratch:
        made = twin.build(ROOT / "samples/survey", Path(scratch, "twin"), rules=[ROOT / "samples/rules.ttl"]).path
        (made / "corrections.toml").write_text(CORRECTIONS, encoding="utf-8")
        twin.sync(made, ROOT / "samples/later")
        for path in made / "twin.json", *made.glob("epochs/*/epoch.json"):
            path.write_bytes(path.read_bytes().replace(f"{ROOT}/".encode(), b""))
        shutil.rmtree(kept, ignore_errors=True)
        shutil.copytree(made, kept, ignore=REMADE)
