"""Trains any Problem: it knows inputs and outputs, and nothing of options."""
