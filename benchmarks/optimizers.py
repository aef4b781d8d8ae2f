"""Time `minimize` against mealpy, and `SwarmSearchCV` against its fits.

    python benchmarks/optimizers.py --mealpy-python PATH

mealpy pins an old NumPy, so PATH is the Python of an environment that has it.
"""

import argparse
import json
import subprocess
from functools import partial
from timeit import repeat, timeit

import numpy as np

DIMENSIONS, POPULATION, ITERATIONS, REPEATS = 50, 30, 500, 5
PEERS = {
    "ao": "OriginalAO",
    "pso": "OriginalPSO",
    "gwo": "OriginalGWO",
    "woa": "OriginalWOA",
    "ssa": "OriginalSSA",
    "ga": "BaseGA",
}


def sphere(x):
    return np.sum(x**2, axis=-1)


def fastest(job):
    return min(repeat(job, number=1, repeat=REPEATS))


def time_mealpy(name):
    """Runs in mealpy's environment. Prints the seconds and the evaluations."""
    import mealpy

    bounds = mealpy.FloatVar([-100.0] * DIMENSIONS, [100.0] * DIMENSIONS)
    problem = {"obj_func": sphere, "bounds": bounds, "minmax": "min", "log_to": None}
    spent = []

    def solve():
        peer = getattr(getattr(mealpy, name.upper()), PEERS[name])(ITERATIONS, POPULATION)
        peer.solve(problem, seed=0)
        spent.append(peer.nfe_counter)

    print(json.dumps([fastest(solve), spent[0]]))


def minimize_table(python):
    from tercel import minimize

    print(f"Sphere in {DIMENSIONS} dimensions, at mealpy's number of evaluations.\n")
    print("| Optimiser | Evaluations | mealpy | `minimize` | Ratio | `vectorized` | Ratio |")
    print("| --- |" + " ---: |" * 6)
    for name in PEERS:
        peer, spent = json.loads(subprocess.check_output([python, __file__, "--as-peer", name]))
        bounds = [(-100, 100)] * DIMENSIONS
        run = partial(minimize, sphere, bounds, name, POPULATION, evaluations=spent)
        ours = [fastest(partial(run, vectorized=each)) for each in (False, True)]
        cells = " | ".join(f"{1000 * each:.0f} ms | {peer / each:.1f}×" for each in ours)
        print(f"| {name} | {spent:,} | {1000 * peer:.0f} ms | {cells} |", flush=True)


def overhead_table():
    from sklearn.base import clone
    from sklearn.datasets import make_friedman1
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import cross_val_score
    from sklearn.svm import SVR

    from tercel import SwarmSearchCV

    X, y = make_friedman1(800, noise=1, random_state=0)
    cases = [
        (Ridge(), {"alpha": (0.001, 100.0)}),
        (SVR(), {"C": (0.1, 100.0), "gamma": (0.01, 10.0)}),
        (
            RandomForestRegressor(20, random_state=0),
            {"max_features": (0.1, 1.0), "max_depth": (2, 9)},
        ),
    ]

    def plain(search):
        for params in search.cv_results_["params"]:
            cross_val_score(clone(search.estimator).set_params(**params), X, y, cv=5)
        clone(search.best_estimator_).fit(X, y)

    print("\n`SwarmSearchCV` against `cross_val_score` on the same candidates, and against the")
    print("time spent inside the estimator's own fitting and scoring.\n")
    print("| Estimator | One fit | Search | Over `cross_val_score` | Over the estimator |")
    print("| --- |" + " ---: |" * 4)
    for estimator, space in cases:
        search, times = SwarmSearchCV(estimator, space, evaluations=30), []
        for _ in range(3):
            whole = timeit(partial(search.fit, X, y), number=1)
            per_fold = search.cv_results_["mean_fit_time"] + search.cv_results_["mean_score_time"]
            inside = 5 * per_fold.sum() + search.refit_time_
            times.append((whole, timeit(partial(plain, search), number=1), inside))
        whole, looped, inside = np.min(times, axis=0)
        print(
            f"| {type(estimator).__name__} | {1000 * per_fold.mean():.1f} ms | {whole:.2f} s "
            f"| {whole / looped - 1:+.1%} | {whole / inside - 1:+.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mealpy-python", help="without it, only SwarmSearchCV is timed")
    parser.add_argument("--as-peer", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.as_peer:
        time_mealpy(arguments.as_peer)
    else:
        if arguments.mealpy_python:
            minimize_table(arguments.mealpy_python)
        overhead_table()
