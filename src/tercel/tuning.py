"""Joins one model family to one search."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from tercel.arrays import Params
from tercel.errors import TercelError
from tercel.features import Recipe
from tercel.fitted.base import Prepared
from tercel.job import Job
from tercel.models.auto import fit_auto
from tercel.models.base import Family, Fit
from tercel.models.baselines import Bp, Gpr, LinearFamily, Svr
from tercel.models.elm import Elm
from tercel.models.forest import Forest
from tercel.models.kelm import Kelm
from tercel.optimize import Score, Search
from tercel.scoring import Scorer
from tercel.settings import Settings
from tercel.space import Choice, Space
from tercel.validation import Data, Fold, Folds
from tercel.workers import single_threaded_blas

FAMILIES: dict[str, Callable[[], Family]] = {
    "hkelm": lambda: Kelm("hybrid"),
    "elm": Elm,
    "rfr": Forest,
    "linear": LinearFamily,
    "svr": Svr,
    "gpr": Gpr,
    "bp": Bp,
}


def family_of(settings: Settings) -> Family:
    return Kelm(settings.kernel) if settings.model == "kelm" else FAMILIES[settings.model]()


def fit_family(family: Family, data: Data, params: Params, job: Job) -> Prepared:
    recipe = Recipe.learn(data.x, data.levels)
    return Prepared(recipe, family.fit(recipe(data.x), data.y, params, job))


def tune(data: Data, folds: Folds, settings: Settings, job: Job) -> Fit:
    """Search on the folds, then fit the best candidate to all the rows."""
    if settings.method == "auto":
        return fit_auto(data, folds, job)
    family = family_of(settings)
    space = _space(family, data, settings)
    if settings.fitness == "training":
        everything = np.arange(len(data))
        with family.scorer(data, Folds((Fold(everything, everything),), "given"), job) as scorer:
            search, space = _search(family, scorer, space, settings, job)
    with family.scorer(data, folds, job) as scorer:
        if settings.fitness == "cv":
            search, space = _search(family, scorer, space, settings, job)
        params = search.best.params
        cv_rmse, held_out = scorer.held_out(params)
    job.control.report("final fit")
    with single_threaded_blas():
        model = fit_family(family, data, params, replace(job, control=job.control.unstoppable()))
    history = search.history()
    description = _describe(family, settings, len(history))
    extras = family.extras(model.model)
    return Fit(model, params, cv_rmse, held_out, history, description, space, extras=extras)


def _space(family: Family, data: Data, settings: Settings) -> Space:
    columns = sum(levels or 1 for levels in data.levels)
    ranges = settings.ranges or {}
    space = family.space(len(data), columns).with_ranges(ranges)
    if settings.search:
        return space
    fixed = Space(
        {name: Choice([value]) for name, value in family.defaults().items()}
        | {name: space[name] for name in ranges}
    )
    if fixed.axes:
        raise TercelError(
            f"The method {settings.method} searches nothing, so {', '.join(fixed.axes)} needs one "
            f"value. Give that, or choose a search such as auto-{settings.method}."
        )
    return fixed


def _search(
    family: Family, scorer: Scorer, space: Space, settings: Settings, job: Job
) -> tuple[Search, Space]:
    def objective(candidates: list[Params], bars: list[float]) -> Iterable[Score]:
        for score in scorer(candidates, bars):
            search.reserve = scorer.finishing_seconds
            yield score

    search = Search(objective, job.control)
    if not space.axes:
        search.evaluate([space.decode(space.box.low)], "untuned")
    elif settings.search == "auto":
        space = family.search_quickly(search, scorer, space, job.seed)
    else:
        options: Params = {"classic": settings.classic_aga} if settings.search == "aga" else {}
        search.run(
            str(settings.search),
            space,
            population=settings.population,
            iterations=settings.iterations,
            evaluations=settings.evaluations,
            seed=job.seed,
            **options,
        )
        if settings.refine:
            space = search.refine(space, job.seed)
    return search, space


def _describe(family: Family, settings: Settings, candidates: int) -> str:
    title = family.title[0].upper() + family.title[1:]
    if not settings.search:
        return f"{title}, untuned."
    search = "the fastest search" if settings.search == "auto" else settings.search.upper()
    cost = " on training error, which rewards memorising" * (settings.fitness == "training")
    return f"{title}, the best of {candidates:,} candidates tried by {search}{cost}."
