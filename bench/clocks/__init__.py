"""How time is measured: calls side by side, and a first call in a new process."""
