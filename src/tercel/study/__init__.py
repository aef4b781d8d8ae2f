"""Whole jobs on a table. Only this package sees test rows; it returns plain results."""
