"""Numba kernels that serve one engine each: the exercise boundary, and the PDE."""
