"""A user's own function: finding it, reading its domain, and asking it for labels."""
