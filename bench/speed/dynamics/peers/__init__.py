"""The rivals under smile dynamics. Each function gives ladders of settings for one job, and all run on one thread."""

PEERS = {"QuantLib": "quantlib", "NumPy": "hybrid", "Our simulation": "simulation"}
