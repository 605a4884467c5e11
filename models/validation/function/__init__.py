"""Holds any model to any reference, over a box of named inputs. Errors are in the function's own units."""
