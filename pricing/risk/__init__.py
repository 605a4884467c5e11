"""Books of trades."""
