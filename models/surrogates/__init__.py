"""What `models.fit` makes of a function: a surrogate that runs without it, and without TensorFlow."""
