"""Numba code. Numbers only: objects, checks and messages live one level up."""
