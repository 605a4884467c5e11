"""Numba code for pricing with networks."""
