"""Where noise outweighs the signal, a tuned model fits the noise. So it must earn its weight.

The rest of the weight goes to a fallback that has nothing to tune: no correction at all, or for
the method auto, a smooth kernel.
"""

from dataclasses import replace

import numpy as np

from tercel.arrays import Floats
from tercel.features import Recipe
from tercel.fitted.base import Model, Prepared
from tercel.fitted.blend import Blend
from tercel.fitted.kernel import KernelModel
from tercel.kernels import exact
from tercel.kernels.formulas import Radial
from tercel.predictor import Predictor
from tercel.settings import Settings
from tercel.training import Trained, _calibrate
from tercel.validation import Data
from tercel.workers import single_threaded_blas

MOST_CENTRES = 2000  # the latest rows
WIDTH = 0.8  # of the kernel, in standard deviations of each input
NOISE = 3.0  # as a multiple of the kernel's variance


def tempered(trained: Trained, data: Data, settings: Settings) -> Predictor:
    """The blend of the method and the fallback, with intervals from its own held-out errors."""
    method, fallback = trained.fit.held_out, np.zeros(len(data))
    members = [trained.predictor.model]
    with single_threaded_blas():
        if settings.method == "auto":
            for fold in trained.folds.parts:
                fallback[fold.held] = _smooth(data.take(fold.train)).predict(data.x[fold.held])
            # The kernel has the benefit of the doubt. Below a share of one half, it does harm.
            trust = float(np.clip(2 * sum(_share(fallback, data.y)), 0, 1))
            members.append(Blend((_smooth(data),), np.array([trust])))
            fallback *= trust
        share, doubt = _share(method - fallback, data.y - fallback)
        weight = float(np.clip(share - doubt, 0, 1))
        held_out = fallback + weight * (method - fallback)
        _, intervals, _ = _calibrate(data, held_out, trained.folds, settings.seed)
    weights = np.array([weight, 1 - weight][: len(members)])
    used = np.flatnonzero(weights)
    model = Blend(tuple(members[i] for i in used), weights[used])
    about = trained.predictor.about | {"weight": weight}
    return replace(trained.predictor, model=model, intervals=intervals, about=about)


def _share(departures: Floats, errors: Floats) -> tuple[float, float]:
    """The multiple of the departures that best mends the errors, and its standard error."""
    seen = np.isfinite(departures)
    departures, errors = departures[seen], errors[seen]
    if not (total := departures @ departures):
        return 0.0, 0.0
    share = float(departures @ errors / total)
    return share, float(np.linalg.norm(departures * (errors - share * departures)) / total)


def _smooth(data: Data) -> Model:
    recipe = Recipe.learn(data.x[-MOST_CENTRES:], data.levels)
    spread = recipe.filled(data.x[-MOST_CENTRES:]).std(axis=0)
    recipe = replace(recipe, low=recipe.median - 2 * spread, high=recipe.median + 2 * spread)
    x = recipe(data.x[-MOST_CENTRES:])
    kernel = Radial("matern32", WIDTH * float(np.sqrt(x.var(axis=0).sum())) or 1.0)
    weights = exact.solver(kernel, x, NOISE)(data.y[-MOST_CENTRES:])
    return Prepared(recipe, KernelModel(kernel, x, weights, 0.0))
