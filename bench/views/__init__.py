"""Turns records into documents, which are drawn as Rich tables and as Markdown."""
