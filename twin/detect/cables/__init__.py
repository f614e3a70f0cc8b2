"""Finds cables along the tracks, and the hangers between them. What each is, the rules say."""

from twin.detect.cables.finder import find_cables
from twin.detect.cables.supports import link_supports

__all__ = ["find_cables", "link_supports"]
