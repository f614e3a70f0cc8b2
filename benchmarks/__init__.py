"""Timings, each beside its peer or the bare read: `python -m benchmarks --help`."""
