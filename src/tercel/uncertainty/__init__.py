"""How far to trust a prediction: its interval, and whether its row is like the training rows."""
