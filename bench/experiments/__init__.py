"""Experiments return records that are fit for JSON. They neither print nor write."""
