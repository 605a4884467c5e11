"""Spot, vols and rates. Growth and discounting are worked out here."""
