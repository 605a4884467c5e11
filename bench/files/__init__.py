"""Reads and writes the files on a desk: quotes, curves and books."""
