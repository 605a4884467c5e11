"""Other libraries for Americans. Each function gives ladders of settings for one job, and all run on one thread."""

PEERS = {"QuantLib": "quantlib", "fastvol": "fastvol"}
