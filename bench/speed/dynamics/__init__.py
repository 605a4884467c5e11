"""Heston, local vol and rough Bergomi, beside other ways to price and calibrate them."""
