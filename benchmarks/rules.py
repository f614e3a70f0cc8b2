"""Times naming, the graph and a query on a real survey's findings, repeated to make longer lines.

Usage: python benchmarks/rules.py SURVEY
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import twin
from exporters.graph import write_graph
from ontology.findings import Finding
from ontology.naming import name_assets
from twin import pipeline


def seconds(work: Callable[..., object], *arguments: object) -> float:
    """CPU time, the best of three."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def repeated(findings: list[Finding], times: int) -> list[Finding]:
    keys = {finding.key for finding in findings}

    def copy(finding: Finding, n: int) -> Finding:
        links = {name: [f"{k}/{n}" if k in keys else k for k in some] for name, some in finding.links.items()}
        return finding.model_copy(update={"key": f"{finding.key}/{n}", "links": links})

    return [copy(finding, n) for n in range(times) for finding in findings]


def main(survey: str) -> None:
    with tempfile.TemporaryDirectory() as folder, patch.object(pipeline, "name_assets", wraps=name_assets) as spy:
        built = twin.build(survey, Path(folder, "twin"))
        identity, tracks, findings, _ = spy.call_args.args
        for times in (1, 8, 32):
            some = repeated(findings, times)
            naming = seconds(name_assets, identity, tracks, some)
            assets = name_assets(identity, tracks, some)
            graph = seconds(write_graph, built.manifest, assets, Path(folder, "graph.ttl"))
            print(f"{len(some)} findings, {len(assets.named())} assets: naming {naming:.3f} s, graph {graph:.3f} s")


if __name__ == "__main__":
    main(sys.argv[1])
