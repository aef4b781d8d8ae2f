"""Searches that know no model."""

from tercel.optimize.diagnosis import diagnose
from tercel.optimize.driver import Objective, Score, Search, Trial
from tercel.optimize.functions import minimize
from tercel.optimize.registry import OPTIMIZERS

__all__ = ["OPTIMIZERS", "Objective", "Score", "Search", "Trial", "diagnose", "minimize"]
