"""Fits the parameters of a dynamics to quoted vols."""
