"""How the fields that users give become columns, and the terms in which products, dynamics and engines talk."""
