"""The names of the files and folders in a twin's folder."""

from twin.corrections import CORRECTIONS

MANIFEST, EPOCHS, RULES = "twin.json", "epochs", "rules"
DERIVED = ASSETS, CHANGES, MODEL, GRAPH, REPORT = "assets.json", "changes.json", "model.ifc", "graph.ttl", "report.html"
OWN_NAMES = (MANIFEST, CORRECTIONS, EPOCHS, RULES, *DERIVED)
STAMP, DRAFTS = ".derived.json", ".update.partial"
