"""From bids and asks to forwards, discounts and vols."""
