"""Pixels to statistics: Numba kernels under a thin typed API. Nothing here reads or writes files."""

MEASUREMENT = 2
"""The version of what the statistics mean. Stored tables, models and corrections record it.

Raise it when a change moves the values of ordinary sources, and say in docs/statistics.md what moved.
"""
