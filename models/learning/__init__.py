"""Learns a function or a table, with nothing to tune. It knows inputs and outputs, and nothing of options."""
