"""Fit each member, and blend them by their predictions of held-out rows."""

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from sklearn.ensemble import ExtraTreesRegressor

from tercel.arrays import Floats
from tercel.features import Recipe
from tercel.fitted.base import Model, Prepared
from tercel.fitted.blend import Blend
from tercel.fitted.kernel import KernelModel
from tercel.fitted.trees import Tree, Trees
from tercel.job import Job
from tercel.kernels import exact
from tercel.kernels.formulas import Radial
from tercel.metrics import rmse
from tercel.models.base import Fit
from tercel.validation import Data, Folds


def _kernel(x: Floats, y: Floats, seed: int) -> Model:
    kernel = Radial("matern32", float(np.sqrt(x.shape[1])))
    return KernelModel(kernel, x, exact.solver(kernel, x, 0.01)(y - y.mean()), float(y.mean()))


def _trees(x: Floats, y: Floats, seed: int) -> Model:
    forest = ExtraTreesRegressor(min(50, len(y) // 5 + 1), random_state=seed).fit(x, y - y.mean())
    trees = (Tree.from_sklearn(each.tree_, 1 / len(forest)) for each in forest)
    return Trees.join(trees, x.shape[1], float(y.mean()))


def fit_auto(data: Data, folds: Folds, job: Job) -> Fit:
    members = {"kernel": _kernel, "trees": _trees}
    recipe = Recipe.learn(data.x, data.levels)
    x, y = recipe(data.x), data.y
    held = np.full((len(y), len(members)), np.nan)
    for i, fit in enumerate(members.values()):
        job.control.report("members", i, len(members))
        for fold in folds.parts:
            held[fold.held, i] = fit(x[fold.train], y[fold.train], job.seed).predict(x[fold.held])
    seen = np.isfinite(held[:, 0])
    weights = nnls(held[seen] - y.mean(), y[seen] - y.mean())[0] + 1e-9
    weights /= weights.sum()
    losses = [
        float(np.mean([rmse(y[fold.held], each[fold.held]) for fold in folds.parts]))
        for each in (*held.T, held @ weights)
    ]
    history = pd.DataFrame({"evaluation": [1, 2, 3], "stage": "members", "iteration": 0}).assign(
        member=[*members, "blend"], loss=losses, exact=True, best=np.minimum.accumulate(losses)
    )
    model = Blend(tuple(fit(x, y, job.seed) for fit in members.values()), weights)
    params = {"weights": dict(zip(members, weights.tolist(), strict=True))}
    description = "A blend of a kernel machine and trees."
    return Fit(Prepared(recipe, model), params, losses[-1], held @ weights, history, description)
