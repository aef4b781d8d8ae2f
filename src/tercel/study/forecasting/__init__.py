"""Forecasts: a table of lags, the ordinary training code, and a backtest."""
