"""Measurements by chainage, and findings against limits."""

from twin.measure.corridor import Corridor
from twin.measure.inspecting import Owner, inspect
from twin.measure.sweep import gather_corridor

__all__ = ["Corridor", "Owner", "gather_corridor", "inspect"]
