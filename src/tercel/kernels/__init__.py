"""Kernel formulas, and the solvers of kernel ridge systems."""
