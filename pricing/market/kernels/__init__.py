"""Numba kernels for fitted smiles."""
