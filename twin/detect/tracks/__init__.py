"""Finds rails in the points, follows them into tracks, and measures those."""
