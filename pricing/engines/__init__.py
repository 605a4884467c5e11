"""What prices. Each engine says what it takes."""
