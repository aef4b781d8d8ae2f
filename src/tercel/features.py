"""The recipe that is learned anew on each fold: fill gaps, code text, scale to [0, 1]."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tercel.arrays import Floats, Ints
from tercel.parts import Part, require

MOST_LEVELS = 64  # rarer levels of a text column share the all-zero code
GROSS = 10.0  # a cell this many ranges away from the rest of its column counts as a gap


def ordinary_range(values: Floats) -> tuple[float, float, float]:
    """The least, median and greatest value of a column, without gaps and gross cells.

    Up to 2% of the cells at either end are gross if a void of GROSS ranges sets them apart.
    """
    ranked = np.sort(values[np.isfinite(values)])
    if not len(ranked):
        return 0.0, 0.0, 0.0
    tail = max(1, len(ranked) // 50)
    if len(ranked) >= 10 and ranked[tail] < ranked[-1 - tail]:
        low, high = ranked[tail], ranked[-1 - tail]
        top, bottom = ranked[-1 - tail :], ranked[tail::-1]
        above = np.diff(top) > GROSS * (top[:-1] - low)
        below = -np.diff(bottom) > GROSS * (high - bottom[:-1])
        start = tail - below.argmax() if below.any() else 0
        ranked = ranked[start : above.argmax() - tail if above.any() else None]
    middle = (ranked[len(ranked) // 2] + ranked[(len(ranked) - 1) // 2]) / 2
    return float(ranked[0]), float(middle), float(ranked[-1])


@dataclass(frozen=True, eq=False)
class Recipe(Part, tag="recipe"):
    """Its output has the numeric columns first, then one 0/1 column for each level of text."""

    numeric: Ints  # which columns of the schema's matrix are numeric
    low: Floats
    median: Floats
    high: Floats
    level_column: Ints  # for each 0/1 column, the text column and the level that it marks
    level_code: Ints

    def __post_init__(self) -> None:
        shapes = {each.shape for each in (self.numeric, self.low, self.median, self.high)}
        require(len(shapes) == 1, "one range for each numeric column")
        require(self.level_column.shape == self.level_code.shape, "one code for each level")

    @classmethod
    def learn(cls, x: Floats, levels: tuple[int, ...]) -> Self:
        numeric = np.flatnonzero(np.array(levels) == 0)
        low, median, high = np.reshape([ordinary_range(x[:, j]) for j in numeric], (-1, 3)).T
        marks: list[tuple[int, int]] = []
        for j in np.flatnonzero(levels):
            codes, counts = np.unique(x[x[:, j] >= 0, j], return_counts=True)
            common = np.sort(codes[np.argsort(-counts, kind="stable")[:MOST_LEVELS]])
            marks += [(int(j), code) for code in common]
        column, code = np.array(marks, dtype=np.int64).reshape(-1, 2).T
        return cls(numeric, low, median, high, column, code)

    @property
    def sources(self) -> Ints:
        """For each output column, the schema column that it comes from."""
        return np.concatenate([self.numeric, self.level_column])

    @property
    def span(self) -> Floats:
        return np.where(self.high > self.low, self.high - self.low, 1.0)

    def filled(self, x: Floats) -> Floats:
        """The numeric columns in their own units, with the median for gaps and gross cells."""
        values = x[:, self.numeric]
        reach = GROSS * self.span
        ordinary = (values >= self.low - reach) & (values <= self.high + reach)
        return np.where(ordinary, values, self.median)

    def marks(self, x: Floats) -> Floats:
        return (x[:, self.level_column] == self.level_code).astype(float)

    def __call__(self, x: Floats) -> Floats:
        scaled = (self.filled(x) - self.low) / self.span
        return np.ascontiguousarray(np.hstack([scaled, self.marks(x)]))
