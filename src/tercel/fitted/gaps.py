"""A recipe that tells the model where the gaps were."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tercel.arrays import Floats, Ints
from tercel.features import Recipe
from tercel.parts import require

LEAST_GAPS = 5


@dataclass(frozen=True, eq=False)
class GapRecipe(Recipe, tag="gap-recipe"):
    """Its output ends with a 0/1 column for each numeric column that often has gaps."""

    gappy: Ints

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.gappy.ndim == 1 and self.gappy.dtype.kind == "i", "a list of columns")

    @classmethod
    def learn(cls, x: Floats, levels: tuple[int, ...]) -> Self:
        plain = Recipe.learn(x, levels)
        gaps = np.isnan(x).sum(axis=0)[plain.numeric]
        gappy = plain.numeric[np.minimum(gaps, len(x) - gaps) >= LEAST_GAPS]
        return cls(**vars(plain), gappy=gappy)

    @property
    def sources(self) -> Ints:
        return np.concatenate([super().sources, self.gappy])

    def marks(self, x: Floats) -> Floats:
        return np.hstack([super().marks(x), np.isnan(x[:, self.gappy])])
