"""Pixels to statistics: Numba kernels under a thin typed API. Nothing here reads or writes files."""
