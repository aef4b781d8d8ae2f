"""One fold of a kernel model, which keeps its distances and serves every candidate."""

from functools import cached_property

import numpy as np

from tercel.arrays import Floats, Params
from tercel.kernels import exact
from tercel.kernels.formulas import make_kernel


class KernelFold:
    def __init__(self, kernel: str, x: Floats, y: Floats, x_held: Floats) -> None:
        self.kernel, self.x, self.x_held = kernel, x, x_held
        self.mean = y.mean()
        self.y = y - self.mean
        self._samples: dict[int, KernelFold] = {}

    @cached_property
    def _within(self) -> list[exact.Strip]:
        return list(exact.triangle(self.x))

    @cached_property
    def _across(self) -> list[exact.Strip]:
        return list(exact.strips(self.x_held, self.x))

    def sampled(self, rows: int) -> "KernelFold":
        """The same fold, trained on at most this many of its rows."""
        if rows >= len(self.y):
            return self
        if rows not in self._samples:
            taken = np.random.default_rng(len(self.y)).permutation(len(self.y))[:rows]
            y = self.y[taken] + self.mean
            self._samples[rows] = KernelFold(self.kernel, self.x[taken], y, self.x_held)
        return self._samples[rows]

    def __call__(self, params: Params) -> Floats:
        kernel = make_kernel(self.kernel, params)
        weights = exact.solver(kernel, self.x, 1 / params["C"], self._within)(self.y)
        return self.mean + exact.times(kernel, self._across, weights)

    def with_slopes(self, params: Params, names: list[str]) -> tuple[Floats, Floats]:
        """The predictions, and their derivative by each named parameter, from one factorisation.

        With A = K + I/C and a = A⁻¹y, the predictions K_v a change by (dK_v) a - K_v A⁻¹ (dA) a.
        """
        kernel = make_kernel(self.kernel, params)
        solve = exact.solver(kernel, self.x, 1 / params["C"], self._within)
        weights = solve(self.y)
        pushes = {name: np.zeros(len(self.y)) for name in params}  # (dA) a
        pushes["C"] = -weights / params["C"] ** 2
        for rows, pairs in self._within:
            for name, slope in kernel.slopes(pairs).items():
                pushes[name][rows] += slope @ weights[rows.start :]
                pushes[name][rows.stop :] += weights[rows] @ slope[:, len(slope) :]
        changes = -solve(np.column_stack([pushes[name] for name in names]))
        both = exact.times(kernel, self._across, np.column_stack([weights, changes]))
        for rows, pairs in self._across:
            for name, slope in kernel.slopes(pairs).items():
                if name in names:
                    both[rows, 1 + names.index(name)] += slope @ weights
        return self.mean + both[:, 0], both[:, 1:]
