"""What pays. A product has terms and a payoff, and never prices itself."""
