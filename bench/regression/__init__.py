"""The regression gate. Measuring, comparing and storing are kept apart."""
