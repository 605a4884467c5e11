"""The race of `models.fit` against other ways to learn a pricer."""
