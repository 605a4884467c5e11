"""Timing, the peers, and the regression gate."""
