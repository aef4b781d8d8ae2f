"""Time series: the grid of times, the inputs drawn from the past, and the saved forecaster."""
