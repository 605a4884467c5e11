"""Fits smiles that allow no arbitrage. `docs/surfaces.md` has the method."""
