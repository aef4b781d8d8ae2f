"""The main job: tune on the training rows, then test once, beside the baselines."""

import time
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tercel.arrays import Floats
from tercel.control import Control
from tercel.findings import STOPPED, Finding
from tercel.growing import fit_family
from tercel.metrics import Metrics, metrics
from tercel.predictor import Predictor
from tercel.settings import Settings
from tercel.study.air import air_measures, formula_baseline
from tercel.study.design import Design
from tercel.study.problem import Problem
from tercel.study.refit import refitted
from tercel.study.row_order import RowOrder, in_row_order, neighbour_correlation
from tercel.study.verdict import Verdict, judge
from tercel.training import Trained, train
from tercel.tuning import family_of

LEVEL = 0.9
MOST_SCORED = 5000  # training rows on which the training error is measured


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    problem: Problem
    settings: Settings
    trained: Trained  # the model that was tested
    model: Predictor  # the model to save: the same, unless it was refitted on all rows
    predictions: pd.DataFrame  # for the test rows, as `Predictor.predict_table`
    test: Metrics
    train: Metrics
    baselines: dict[str, Metrics]
    aqi: dict[str, Any] | None  # as `air_measures`, where the target is the air quality index
    row_order: RowOrder | None
    verdict: Verdict
    findings: list[Finding]
    seconds: float

    def __repr__(self) -> str:
        return f"<{self.settings.method} for {self.problem.target!r}. {self.verdict.message}>"

    @property
    def intervals(self) -> dict[str, float]:
        return interval_summary(self.problem.test.y, self.predictions)

    def to_dict(self) -> dict[str, Any]:
        fit = self.trained.fit
        return {
            "method": self.settings.method,
            "description": fit.description,
            "target": self.problem.inspection.to_dict()["target"],
            "inputs": self.problem.schema.names,
            "split": self.problem.split_summary(),
            "params": fit.params,
            "solver": fit.solver,
            "evaluations": len(fit.history),
            "cv": {"rmse": fit.cv_rmse, "folds": len(self.trained.folds.parts)},
            "train": self.train,
            "test": self.test,
            "intervals": self.intervals,
            "baselines": self.baselines,
            "aqi": self.aqi,
            "row_order": self.row_order and asdict(self.row_order),
            "verdict": asdict(self.verdict),
            "findings": [asdict(finding) for finding in self.findings],
            "refit": self.model is not self.trained.predictor,
            "seed": self.settings.seed,
            "seconds": self.seconds,
        }


def interval_summary(actual: Floats, predictions: pd.DataFrame) -> dict[str, float]:
    lower, upper = predictions["lower"].to_numpy(), predictions["upper"].to_numpy()
    return {
        "level": LEVEL,
        "coverage": float(np.mean((lower <= actual) & (actual <= upper))),
        "mean_width": float(np.mean(upper - lower)),
    }


def fit_study(
    problem: Problem, design: Design, settings: Settings, control: Control, refit: bool = False
) -> FitResult:
    start = time.perf_counter()
    baselines = baseline_predictions(problem, settings, control) | formula_baseline(problem)
    correlation = neighbour_correlation(problem)
    # A time limit is divided among the fits to come, and a tenth is kept for testing.
    others = (correlation is not None) * 0.4 + refit * (0.3 if settings.search else 1)
    share = 0.9 / (1 + others)
    trained = train(problem.schema, problem.train, problem.target, settings, control.share(share))

    control.report("testing")
    predictions = trained.predictor.assess(problem.test.x, LEVEL)
    predicted = predictions["prediction"].to_numpy()
    test = metrics(problem.test.y, predicted)
    sample = problem.train.take(
        np.arange(0, len(problem.train), 1 + len(problem.train) // MOST_SCORED)
    )
    verdict = judge(problem.test, predicted, baselines, settings.seed)
    findings = [*problem.findings]
    if control.stopped:
        findings.append(STOPPED)

    row_order = None
    if correlation is not None and control.stopped:
        verdict = verdict.doubted("Rows resemble their neighbours, and were not tested in order.")
    elif correlation is not None:
        control.report("row order")
        row_order = in_row_order(
            problem, correlation, design, settings, control.share(0.4 if refit else 0.9)
        )
        findings.insert(0, row_order.finding(test))
        if doubt := row_order.doubt(test):
            verdict = verdict.doubted(doubt)
    if any(finding.kind in ("leak", "overlap") for finding in findings):
        verdict = verdict.doubted("The error may be too good to be true: see the findings.")
    return FitResult(
        problem,
        settings,
        trained,
        refitted(problem, settings, trained, control) if refit else trained.predictor,
        predictions,
        test,
        metrics(sample.y, trained.predictor.predict_matrix(sample.x)),
        {name: metrics(problem.test.y, each) for name, each in baselines.items()},
        air_measures(problem.target, problem.test.y, predicted, baselines),
        row_order,
        verdict,
        findings,
        time.perf_counter() - start,
    )


def baseline_predictions(
    problem: Problem, settings: Settings, control: Control
) -> dict[str, Floats]:
    """Of the test rows, by the mean, a linear model and, for a tuned method, its untuned model."""
    control.report("baselines")
    predictions = {"mean": np.full(len(problem.test), problem.train.y.mean())}
    rivals = {} if settings.method == "linear" else {"linear": "linear"}
    if settings.search and settings.model != "linear":
        rivals["untuned"] = settings.model
    job = settings.job(control.share(0.2))
    for name, method in rivals.items():
        family = family_of(replace(settings, method=method))
        model = fit_family(family, problem.train, family.defaults(), job)
        predictions[name] = model.predict(problem.test.x)
    return predictions
