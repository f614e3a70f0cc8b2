"""What any long command needs: threads and Dask, resuming, compiling, progress and optional libraries."""

from pathlib import Path

PACKAGES = "twin", "exporters", "ontology"
ROOT = Path(__file__).parents[2]  # the folder that holds them
