"""The random forest."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tercel.arrays import Floats, Params
from tercel.fitted.base import Model
from tercel.fitted.trees import ForestModel, Tree
from tercel.job import Job
from tercel.models.base import Family
from tercel.models.forest_growth import DEFAULTS, Grower, Nodes, Shape
from tercel.models.forest_scoring import ForestScorer, make_sites
from tercel.space import Integer, Real, Space
from tercel.validation import Data, Folds
from tercel.workers import Workers


class Forest(Family):
    title = "random forest"

    def space(self, rows: int, columns: int) -> Space:
        return Space(
            {
                "n_estimators": Integer(30, 300),
                "max_depth": Integer(2, 30, least=1, most=60),
                "min_samples_split": Integer(2, 20, most=100),
                "min_samples_leaf": Integer(1, 10, most=50),
                "max_features": Real(0.1, 1.0, least=0.01),
            }
        )

    def defaults(self) -> Params:
        return dict(DEFAULTS)

    def fit(self, x: Floats, y: Floats, params: Params, job: Job) -> ForestModel:
        shape, grower = Shape.of(params, x.shape[1]), Grower(x, y, job.seed)

        def cut_trees(grower: Grower, first: int) -> list[tuple[Tree, Floats]]:
            numbers = range(first, min(first + grower.batch, shape.trees))
            return [_cut(tree, shape) for tree, _ in grower.grow(shape.growth, numbers)]

        cuts: list[tuple[Tree, Floats]] = []
        with Workers(grower, job.n_jobs) as workers:
            for batch in workers.map(cut_trees, range(0, shape.trees, grower.batch)):
                cuts += batch
                if job.control.expired():
                    break
        weight = grower.spread / len(cuts)
        trees = (tree._replace(value=weight * tree.value) for tree, _ in cuts)
        impurity = _shares(sum(gains for _, gains in cuts))
        return ForestModel.join(trees, x.shape[1], grower.level, impurity=impurity)

    @contextmanager
    def scorer(self, data: Data, folds: Folds, job: Job) -> Iterator[ForestScorer]:
        with Workers(make_sites(data, folds, job.seed), job.n_jobs) as workers:
            yield ForestScorer(workers, data.y, folds, job)

    def extras(self, model: Model) -> Params:
        forests = (part for part in model.parts() if isinstance(part, ForestModel))
        return {"impurity": next(forests).impurity.tolist()}


def _cut(grown: Any, shape: Shape) -> tuple[Tree, Floats]:
    """The tree as cut, and each column's share of the squared error that its splits remove."""
    tree = Tree.from_sklearn(grown)
    splits = (tree.left >= 0) & Nodes.of(grown).kept(shape)[tree.left]
    error = grown.impurity * grown.weighted_n_node_samples
    gains = (error - error[tree.left] - error[tree.right])[splits]
    by_column = np.bincount(tree.feature[splits], gains, grown.n_features)
    return tree._replace(left=np.where(splits, tree.left, -1)), _shares(by_column)


def _shares(amounts: Any) -> Floats:
    return amounts / (amounts.sum() or 1.0)
