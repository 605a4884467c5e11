"""How spot moves."""
