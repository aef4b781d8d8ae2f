"""Tune, test and save."""

import os
from typing import Any

from tercel.control import Control
from tercel.jobs.options import DEMO, READING, Table, command_line, frame_of, sort_options
from tercel.jobs.output import beside, claim, publishing
from tercel.settings import Settings
from tercel.study.design import Design
from tercel.study.fitting import FitResult, fit_study
from tercel.study.problem import pose
from tercel.tables import write_table


def fit(
    table: Table,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    control: Control | None = None,
    **options: Any,
) -> FitResult:
    """Tune a model on a file or a frame, and test it on rows held back.

    Given `out`, the model, its predictions and a report are written into that folder. The options
    are those of `tercel fit`, and are listed in docs/python.md.
    """
    reading, design, settings, own = sort_options(
        options, READING, Design, Settings, ["test", "refit"]
    )
    plan, tuning = Design(**design), Settings(**settings)
    folder = None if out is None else claim(out, overwrite)
    control = (control or Control()).within(tuning.time_limit)

    control.report("reading")
    inspection = plan.inspect(frame_of(table, reading))
    test = None if own.get("test") is None else frame_of(own["test"], reading)
    problem = pose(inspection, plan, tuning.seed, test)
    result = fit_study(problem, plan, tuning, control, own.get("refit", False))
    if folder:
        from tercel.report.fit import write_fit_report  # Matplotlib is slow to import

        control.report("report")
        job, tables = ("demo", []) if table is DEMO else ("fit", [table])
        command = command_line(job, tables, options)
        with publishing(folder, result.to_dict() | {"command": command}) as scratch:
            result.model.save(scratch / "model.tercel")
            write_table(scratch / "predictions.csv", beside(problem.test_frame, result.predictions))
            write_table(scratch / "history.csv", result.trained.fit.history)
            write_fit_report(result, scratch, command)
    return result
