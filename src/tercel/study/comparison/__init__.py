"""Several methods on the same splits, and which of their differences are real."""
