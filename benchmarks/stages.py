"""Single steps of a build, within this process."""

import time
from collections import deque
from functools import partial
from unittest.mock import patch

import twin
from benchmarks import peers
from benchmarks.bench import Bench, size_of
from benchmarks.timing import Lines, seconds
from exporters.graph import write_graph
from exporters.ifc import write_ifc
from ontology.detections import Detection
from ontology.naming import name_assets
from twin.app.report import report_page
from twin.scans.survey import open_survey


def stages(bench: Bench) -> Lines:
    """The CPU time of decoding, naming and each derived file. Findings are also repeated, to make longer lines."""
    for place in bench.places():
        scans, out = place.first(), bench.folder()
        with patch("twin.app.surveys.name_assets", wraps=name_assets) as spy:
            built = twin.build(scans, out / "twin")
        identity, tracks, detections = spy.call_args.args[:3]
        steps = {
            "laspy.read": partial(peers.read, scans),
            "check and decode": lambda scans=scans: deque(open_survey(scans).chunks(), maxlen=0),
            "hash the files": open_survey(scans).sources,
            "write model.ifc": partial(write_ifc, built.manifest, built.assets, out / "model.ifc"),
            "write report.html": partial(report_page, built.present),
        }
        for some in (_repeated(detections, times) for times in (1, 8, 32)):
            naming = steps[f"name {len(some):,} detections"] = partial(name_assets, identity, tracks, some)
            steps[f"write the graph of {len(some):,}"] = partial(
                write_graph, built.manifest, naming(), out / "graph.ttl"
            )
        times = {name: seconds(step, bench.runs, time.process_time) for name, step in steps.items()}
        for name, cpu in times.items():
            ratio = cpu / times["laspy.read"]
            yield {"input": size_of(scans), "job": name, "CPU s": f"{cpu:.3f}", "CPU ratio": f"{ratio:.3f}"}


def _repeated(detections: list[Detection], times: int) -> list[Detection]:
    keys = {detection.key for detection in detections}

    def copy(detection: Detection, n: int) -> Detection:
        links = {name: [f"{k}/{n}" if k in keys else k for k in some] for name, some in detection.links.items()}
        return detection.model_copy(update={"key": f"{detection.key}/{n}", "links": links})

    return [copy(detection, n) for n in range(times) for detection in detections]
