"""Finds cables along the tracks, and the hangers between them. The ontology's rules classify them."""

from twin.detect.cables.finder import find_cables
from twin.detect.cables.supports import link_supports

__all__ = ["find_cables", "link_supports"]
