"""The kernel extreme learning machine: ridge regression of the centred target in a kernel."""

from typing import cast

import numpy as np

from tercel.arrays import Floats, Params
from tercel.fitted.base import Model
from tercel.fitted.kernel import KernelModel
from tercel.job import Job
from tercel.kernels import exact
from tercel.kernels.formulas import Kernel, kernel_name, make_kernel, parameters_of
from tercel.models.base import Family
from tercel.models.descent import descend
from tercel.models.kernel_fold import KernelFold
from tercel.optimize import Search
from tercel.scoring import CrossValidation, Scorer
from tercel.space import Choice, Dimension, Log, Real, Space

# The papers' ranges, and the limits to which refining may widen them.
RANGES: dict[str, Dimension] = {
    "sigma": Log(0.01, 100, least=1e-3, most=1e4),
    "m": Log(0.01, 100, least=1e-4, most=100),
    "n": Log(0.01, 100, least=1e-4, most=100),
    "mix": Real(0, 1, least=0, most=1),
    "degree": Choice([2]),
    "C": Log(0.01, 1000, least=1e-4, most=1e8),
}
TITLES = {"rbf": "Gaussian", "poly": "polynomial", "laplace": "Laplace"}


def fit_kernel(kernel: Kernel, x: Floats, y: Floats, C: float, intercept: float) -> KernelModel:
    return KernelModel(kernel, x, exact.solver(kernel, x, 1 / C)(y - intercept), intercept)


class Kelm(Family):
    def __init__(self, kernel: str = "rbf") -> None:
        self.kernel = kernel_name(kernel)
        self.title = f"KELM with a {TITLES.get(self.kernel, self.kernel)} kernel"
        self._names = [*parameters_of(self.kernel), "C"]

    def space(self, rows: int, columns: int) -> Space:
        ranges = RANGES
        if self.kernel == "hybrid":
            ranges = RANGES | {"C": Log(0.01, 100, least=1e-4, most=1e8)}
        return Space({name: ranges[name] for name in self._names})

    def defaults(self) -> Params:
        values = {"sigma": 1.0, "m": 1.0, "n": 1.0, "mix": 0.5, "degree": 2, "C": 100.0}
        if self.kernel == "hybrid":
            values |= {"sigma": 10.0, "C": 10.0}
        return {name: values[name] for name in self._names}

    def fit(self, x: Floats, y: Floats, params: Params, job: Job) -> Model:
        return fit_kernel(make_kernel(self.kernel, params), x, y, params["C"], float(np.mean(y)))

    def on_fold(self, x: Floats, y: Floats, x_held: Floats, job: Job) -> KernelFold:
        return KernelFold(self.kernel, x, y, x_held)

    def search_quickly(self, search: Search, scorer: Scorer, space: Space, seed: int) -> Space:
        if not space.axes or np.isfinite(space.box.levels).any():  # lists have no gradient
            return super().search_quickly(search, scorer, space, seed)
        return descend(search, cast(CrossValidation, scorer), space.widest(), seed)
