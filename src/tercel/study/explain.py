"""What the tested model relies on, found from a number of predictions that no table raises."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tercel.arrays import Floats, Ints
from tercel.features import Recipe
from tercel.metrics import rmse
from tercel.optimize import diagnose
from tercel.predictor import Predictor
from tercel.study.explain_correlation import Correlations, correlate
from tercel.study.fitting import FitResult
from tercel.validation import Data
from tercel.workers import Workers

SCREENING, SHUFFLING, MOVING = 6000, 9000, 4000  # the rows that each step may predict
SAMPLE = 2000  # training rows for correlations and effects
BATCH = 500  # rows that a worker takes at once
REPEATS = 5
MOST_GROUPS, MOST_EFFECTS, MOST_VALUES, STEPS = 12, 6, 8, 10

Predict = Callable[[Iterable[Floats]], Floats]  # from tables of one height to a row for each


@dataclass(frozen=True, eq=False)
class Importance:
    columns: Ints  # of the schema: one input, or several that move together
    rises: Floats  # of the test RMSE, for each shuffle of these columns
    impurity: float | None  # a forest's share


@dataclass(frozen=True, eq=False)
class Effect:
    columns: Ints  # the first is moved, and the others follow it
    values: Floats  # of the first: quantiles, or the codes of its commonest levels
    change: Floats  # in the prediction, from its average


@dataclass(frozen=True, eq=False)
class Explanation:
    correlations: Correlations
    importance: list[Importance]  # the greatest first
    effects: list[Effect]
    diagnosis: list[str]


def explain(result: FitResult) -> Explanation:
    train, test = result.problem.train, result.problem.test
    fit, predictor = result.trained.fit, result.trained.predictor
    recipe, rng = predictor.neighbours.recipe, np.random.default_rng(result.settings.seed)
    sample = train.take(rng.permutation(len(train))[:SAMPLE])
    x = _without_gross(sample.x, recipe)
    correlations = correlate(x, sample.y, recipe.numeric)
    diagnosis = diagnose(fit.history, fit.space) if fit.space else []
    if not np.ptp(train.y):
        return Explanation(correlations, [], [], diagnosis)

    groups = [*np.flatnonzero(train.levels)[:, None], *correlations.groups()]
    with Workers(predictor, result.settings.n_jobs) as workers:
        predict = partial(_predict, workers)
        groups = _most_used(predict, sample.x, groups, rng)
        rises = _rises(predict, test, result.predictions["prediction"].to_numpy(), groups, rng)
        importance = [
            Importance(groups[i], rises[i], _impurity(fit.extras, recipe, groups[i]))
            for i in np.argsort(-rises.mean(axis=1), kind="stable")
        ]
        main = [each.columns for each in importance[:MOST_EFFECTS] if each.rises.mean() > 0]
        effects = [
            (_of_text if train.levels[group[0]] else _of_number)(predict, x, group)
            for group in main
        ]
    return Explanation(correlations, importance, list(filter(None, effects)), diagnosis)


def _without_gross(x: Floats, recipe: Recipe) -> Floats:
    values = x[:, recipe.numeric]
    return _with(x, recipe.numeric, np.where(recipe.filled(x) == values, values, np.nan))


def _with(x: Floats, columns: Ints, values: Floats) -> Floats:
    changed = x.copy()
    changed[:, columns] = values
    return changed


def _predict(workers: Workers[Predictor], tables: Iterable[Floats]) -> Floats:
    """Small tables are joined and large ones divided, so that each worker has a fair batch."""
    tables = list(tables)
    x = np.vstack(tables)
    batches = np.array_split(x, workers.count * -(-len(x) // (BATCH * workers.count)))
    answers = workers.map(Predictor.predict_matrix, batches)
    return np.concatenate(list(answers)).reshape(len(tables), -1)


def _most_used(
    predict: Predict, x: Floats, groups: list[Ints], rng: np.random.Generator
) -> list[Ints]:
    """The groups that move the prediction most. This takes far fewer rows than the error does."""
    if len(groups) <= MOST_GROUPS:
        return groups
    rows = x[: max(2, SCREENING // (len(groups) + 1))]
    # The donors' ranks are spread evenly, so that a few of them still cover each input's range.
    ranks = rng.permutation(np.linspace(0, len(x) - 1, len(rows)).astype(int))
    donors = (x[np.ix_(np.argsort(x[:, group[0]])[ranks], group)] for group in groups)
    predicted = predict([rows, *map(partial(_with, rows), groups, donors)])
    moves = np.square(predicted[1:] - predicted[0]).mean(axis=1)
    return [groups[i] for i in np.argsort(-moves, kind="stable")[:MOST_GROUPS]]


def _rises(
    predict: Predict, test: Data, predicted: Floats, groups: list[Ints], rng: np.random.Generator
) -> Floats:
    """Permutation importance, by group and repeat. Each repeat draws its own rows."""
    height = min(len(test), SHUFFLING // (len(groups) * REPEATS))
    rises = np.empty((len(groups), REPEATS))
    for repeat in range(REPEATS):
        rows = rng.choice(len(test), height, replace=False)
        x, y = test.x[rows], test.y[rows]
        donors = rng.permutation(x)
        shuffled = predict(_with(x, group, donors[:, group]) for group in groups)
        rises[:, repeat] = [rmse(y, each) - rmse(y, predicted[rows]) for each in shuffled]
    return rises


def _impurity(extras: dict[str, list[float]], recipe: Recipe, group: Ints) -> float | None:
    if "impurity" not in extras:
        return None
    return float(np.isin(recipe.sources, group) @ np.array(extras["impurity"]))


def _of_number(predict: Predict, x: Floats, group: Ints) -> Effect | None:
    """Accumulated local effects: each row crosses only its own step of the input's range.

    So the model is not asked about rows unlike any that it saw. The group's other inputs follow
    along their lines of regression.
    """
    x = x[np.isfinite(x[:, group[0]])]
    shares = np.linspace(0.01, 0.99, STEPS + 1)
    edges = np.unique(np.quantile(x[:, group[0]], shares, method="nearest")) if len(x) else x
    if len(edges) < 2:
        return None
    x = x[(x[:, group[0]] >= edges[0]) & (x[:, group[0]] <= edges[-1])]
    x = x[np.argsort(x[:, group[0]], kind="stable")]
    x = x[np.unique(np.linspace(0, len(x) - 1, MOVING // (2 * MOST_EFFECTS)).astype(int))]
    values, lead = x[:, group], x[:, group[0]]
    centred = np.ma.masked_invalid(values).anom(axis=0).filled(0)
    slopes = centred[:, 0] @ centred / (centred[:, 0] @ centred[:, 0])
    step = np.searchsorted(edges[1:], lead)
    low, high = predict(
        _with(x, group, values + np.outer(edges[step + end] - lead, slopes)) for end in (0, 1)
    )
    change = np.cumsum([0, *np.bincount(step, high - low) / np.maximum(np.bincount(step), 1)])
    return Effect(group, edges, change - np.interp(lead, edges, change).mean())


def _of_text(predict: Predict, x: Floats, group: Ints) -> Effect | None:
    """The mean prediction when the same rows are given each of the commonest levels."""
    codes, counts = np.unique(x[x[:, group[0]] >= 0, group[0]], return_counts=True)
    if len(codes) < 2:
        return None
    common = np.argsort(-counts, kind="stable")[:MOST_VALUES]
    rows = x[: MOVING // (MOST_EFFECTS * len(common))]
    means = predict(_with(rows, group, code) for code in codes[common]).mean(axis=1)
    return Effect(group, codes[common], means - np.average(means, weights=counts[common]))
