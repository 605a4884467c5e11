"""A desk's own files at work: books valued, and quotes checked."""
