"""Tuning on a large table: the best point on a sample is followed over growing samples, and
confirmed at full size."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tercel.arrays import Params
from tercel.features import Recipe
from tercel.fitted.base import Prepared
from tercel.job import Job
from tercel.kernels import solvers
from tercel.metrics import rmse
from tercel.models.base import Family, Fit
from tercel.models.kelm import Kelm, solver_of
from tercel.optimize import Search
from tercel.sampling import checking_folds, thinned
from tercel.space import Space
from tercel.validation import Data, Folds
from tercel.workers import single_threaded_blas

GROWTH = 4  # from one sample to the next
MOST_STEERED = 100_000  # rows of a sample on which parameters and solver are still chosen
STEERING_TREES = 30
# The parameters whose best value moves as rows are added.
DRIFTING = ("sigma", "C", "min_samples_leaf", "max_depth", "n_hidden", "alpha", "gamma", "noise")
STEP = 0.07  # as a share of a parameter's range, and at most
MOST_STEP = 0.4  # decades
GAIN = 0.003  # the share of the error that earns another step
MOST_STEPS = 4


class Rung(NamedTuple):
    fit: Fit
    rows: int  # that its model was fitted to
    seconds: float  # that this took


def fit_family(family: Family, data: Data, params: Params, job: Job) -> Prepared:
    recipe = Recipe.learn(data.x, data.levels)
    with single_threaded_blas():
        return Prepared(recipe, family.fit(recipe(data.x), data.y, params, job))


def grow(family: Family, rung: Rung, data: Data, folds: Folds, widen: bool, job: Job) -> Fit:
    """From a fit to a sample to one on all the rows, or on as many as there is time for."""
    folds = checking_folds(data, folds, job.seed)
    sizes = [max(len(fold.train) for fold in folds.parts)]
    while sizes[0] > 2 * GROWTH * rung.rows:
        sizes.insert(0, sizes[0] // GROWTH)
    searched = rung.rows
    histories = [rung.fit.history.assign(rows=searched)]

    def has_time(fits: float, rows: int) -> bool:
        return not job.control.expired(fits * rung.seconds * rows / rung.rows)

    for size in sizes:
        if not has_time(len(folds.parts), size):
            break
        sample, fit = thinned(folds, size, job.seed), rung.fit
        if size <= MOST_STEERED and has_time(12 * len(folds.parts), size):
            steering = replace(job, control=job.control.share(0.3))
            fit, tried = _steer(family, fit, data, sample, widen, steering)
            histories.append(tried.assign(stage="grow", exact=False, best=np.nan, rows=size))
        job.control.report(f"{size:,} rows")
        higher = _confirm(family, fit, data, sample, job)
        if job.control.expired() and not higher.fit.cv_rmse < rung.fit.cv_rmse:
            break
        rung = higher
        histories.append(rung.fit.history)

    fit, rows = rung.fit, rung.rows
    if has_time(1, len(data)):
        job.control.report("final fit")
        model = fit_family(family, data, _with_solver(fit, len(data), job), job)
        if not job.control.expired():
            fit, rows = replace(fit, model=model), len(data)
    history = pd.concat(histories, ignore_index=True)
    history["evaluation"], history["best"] = history.index + 1, history["best"].ffill()
    fitted = "all" if rows == len(data) else f"just {rows:,}, for lack of time"
    return replace(
        fit,
        history=history,
        description=f"{fit.description} It was validated on {searched:,} rows, followed over "
        f"growing samples, and fitted to {fitted}.",
        solver=solver_of(fit.model),
        extras=family.extras(fit.model),
    )


def _with_solver(fit: Fit, rows: int, job: Job) -> Params:
    """The parameters, with the solver that has done best so far if it is open to these rows."""
    keep = fit.solver != "exact" and fit.solver in solvers.choices(rows, job)
    return fit.params | {"solver": fit.solver} if keep and job.solver == "auto" else fit.params


def _confirm(family: Family, fit: Fit, data: Data, folds: Folds, job: Job) -> Rung:
    """Score the parameters on these folds, and keep the model with the most rows."""
    held_out, losses, rows = np.full(len(data), np.nan), [], 0
    for train, held in sorted(folds.parts, key=lambda fold: len(fold.train)):
        start, rows = time.perf_counter(), len(train)
        model = fit_family(family, data.take(train), _with_solver(fit, rows, job), job)
        seconds = time.perf_counter() - start
        held_out[held] = model.predict(data.x[held])
        losses.append(rmse(data.y[held], held_out[held]))
    loss = float(np.mean(losses))
    entry = {"stage": "confirm", "iteration": 0, **fit.params, "loss": loss, "exact": True}
    history = pd.DataFrame([entry | {"best": loss, "rows": rows}])
    fit = replace(fit, model=model, cv_rmse=loss, held_out=held_out, history=history)
    return Rung(fit, rows, seconds)


def _steer(
    family: Family, fit: Fit, data: Data, folds: Folds, widen: bool, job: Job
) -> tuple[Fit, pd.DataFrame]:
    """The better solver, then steps along each drifting parameter while they pay."""
    assert fit.space is not None
    space, start = fit.space, dict(fit.params)
    if "n_estimators" in start:
        start["n_estimators"] = min(start["n_estimators"], STEERING_TREES)
    names = [name for name in space.axes if name in DRIFTING]
    choices = solvers.choices(max(len(fold.train) for fold in folds.parts), job)
    starts = [start | {"solver": each} for each in choices] if isinstance(family, Kelm) else [start]
    if not names and len(starts) == 1:
        return fit, pd.DataFrame()
    with family.scorer(data, folds, job) as scorer:
        search = Search(scorer, job.control)
        search.evaluate(starts, "grow")
        for turn in range(1, MOST_STEPS + 1):
            for name in list(names):
                before = search.best
                space = space.widened(before.params) if widen else space
                steps = _steps(space, name, before.params)
                search.evaluate(steps, "grow", [before.loss] * len(steps), turn)
                if search.best.loss > (1 - GAIN) * before.loss:
                    names.remove(name)
    found = search.best.params
    params = fit.params | {name: found[name] for name in space.axes if name in DRIFTING}
    fit = replace(fit, params=params, space=space, solver=found.get("solver", fit.solver))
    return fit, search.history()


def _steps(space: Space, name: str, params: Params) -> list[Params]:
    """The point with one parameter a step down, and a step up."""
    axis = Space({name: space[name]})
    step = np.maximum(np.minimum(STEP * axis.box.span, MOST_STEP), axis.box.span / axis.box.levels)
    values = (axis.decode(axis.encode(params) + each)[name] for each in (-step, step))
    return [params | {name: value} for value in values if value != params[name]]
