"""The objective of `SwarmSearchCV`. A grid search runs each batch, so scores are scikit-learn's."""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV

from tercel.arrays import Floats, Params
from tercel.control import Control
from tercel.errors import TercelError
from tercel.optimize import Score, Search


class Batches:
    """Scores the candidates of its `search` by setting them as the grid and calling `fit`."""

    def __init__(
        self, grid: GridSearchCV, fit: Callable[[], Any], metric: str, control: Control
    ) -> None:
        self.search = Search(self, control)
        self._grid, self._fit, self._key = grid, fit, f"mean_test_{metric}"
        # The clock is read between calls, so under a limit each takes one candidate per worker.
        self._at_once = effective_n_jobs(grid.n_jobs) if control.deadline < math.inf else None
        self._candidates: list[Params] = []
        self._rows: list[dict[str, float]] = []
        self._failure: ValueError | None = None

    def __call__(self, candidates: list[Params], bars: list[float]) -> Iterator[Score]:
        size = self._at_once or len(candidates)
        for first in range(0, len(candidates), size):
            part = candidates[first : first + size]
            rows = self._cross_validate(part)
            self._candidates += part
            self._rows += rows
            # Leave time for the slowest candidate again, and for a refit worth two of its folds.
            slowest = max(
                each.get("mean_fit_time", 0) + each.get("mean_score_time", 0) for each in rows
            )
            self.search.reserve = max(self.search.reserve, (len(self._grid.cv) + 2) * slowest)
            yield from (Score(-row.get(self._key, np.nan)) for row in rows)

    def _cross_validate(self, candidates: list[Params]) -> list[dict[str, float]]:
        self._grid.param_grid = [{k: [v] for k, v in each.items()} for each in candidates]
        with warnings.catch_warnings():  # `results` warns once for the whole search
            warnings.simplefilter("ignore", FitFailedWarning)
            warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
            try:
                results = self._fit().cv_results_
            except ValueError as error:
                if "fits failed" not in str(error):
                    raise
                self._failure = error
                return [{} for _ in candidates]
        if self._key not in results:
            metrics = [k.removeprefix("mean_test_") for k in results if k.startswith("mean_test_")]
            raise TercelError(
                f"refit must name the metric to optimise, one of {', '.join(metrics)}. "
                "With a single metric, set refit=True."
            )
        kept = [key for key in results if not key.startswith(("param", "rank_"))]
        return [{key: results[key][i] for key in kept} for i in range(len(candidates))]

    def require_a_result(self) -> None:
        if not np.isfinite(self._column(self._key)).any():
            cause = str(self._failure or "").rpartition("Traceback")[2]
            cause = " ".join(line for line in cause.splitlines()[1:] if not line.startswith(" "))
            raise TercelError(
                f"None of the {len(self._rows)} candidates gave a finite score. "
                f"Check the data, the ranges and the scoring. {cause}".strip()
            ) from self._failure

    def results(self) -> dict[str, Any]:
        """Everything that was fitted, in the form of `GridSearchCV.cv_results_`."""
        results: dict[str, Any] = {"params": self._candidates}
        for name in self._candidates[0]:
            values = [each[name] for each in self._candidates]
            kind = type(values[0]) if set(map(type, values)) in ({int}, {float}) else object
            results[f"param_{name}"] = np.ma.array(np.fromiter(values, kind), mask=False)
        for key in max(self._rows, key=len):
            results[key] = column = self._column(key)
            if key.startswith("mean_test_"):
                losses = np.where(np.isfinite(column), -column, np.inf)
                results[key.replace("mean", "rank", 1)] = rankdata(losses, "min").astype(int)
        if failed := (~np.isfinite(results[self._key])).sum():
            warnings.warn(
                f"{failed} of the {len(self._rows)} candidates failed and were ranked last. "
                "To see why, set error_score='raise'.",
                FitFailedWarning,
                stacklevel=3,
            )
        return results

    def _column(self, key: str) -> Floats:
        return np.array([row.get(key, np.nan) for row in self._rows])
