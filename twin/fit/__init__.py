"""Fit a design alignment to a measured track."""

from twin.fit.alignment import fit_alignment

__all__ = ["fit_alignment"]
