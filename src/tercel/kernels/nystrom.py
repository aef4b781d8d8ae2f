"""The Nyström solver: ridge regression on every row, with weights at a few centres only.

With K_cc = UᵀU among the centres, the features Φ = K U⁻¹ give (ΦᵀΦ + ridge I) w = Φᵀy, and the
weights are U⁻¹w. Φ is built a block at a time, and only ΦᵀΦ is kept.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg

from tercel.arrays import Floats
from tercel.job import Job
from tercel.kernels import exact, solvers
from tercel.kernels.formulas import Kernel
from tercel.workers import Workers, single_threaded_blas

CENTRES = 2000
TASK_ROWS, BLOCK_ROWS, PANEL = 8192, 1024, 256
FAINT = 1e-13  # the share of a matrix's entries that is rounding


class _Table(NamedTuple):
    kernel: Kernel
    x: Floats
    y: Floats
    embed: Callable[[Floats], Floats]
    centres: Floats
    whitening: Floats  # U⁻¹


def choose_centres(x: Floats, job: Job) -> Floats:
    count = min(CENTRES, len(x), solvers.widest(job, matrices=5))
    return x[np.random.default_rng(job.seed).choice(len(x), count, replace=False)]


def solve(
    kernel: Kernel,
    x: Floats,
    y: Floats,
    ridge: float,
    centres: Floats,
    job: Job,
    embed: Callable[[Floats], Floats] = np.asarray,
) -> tuple[Floats, Floats]:
    """The centres that are needed, and their weights. If time runs out, fewer rows count.

    The kernel sees embed(x), which is never held whole.
    """
    with single_threaded_blas():
        table = _Table(
            kernel, x, y, embed, *_whitened(kernel, centres, ridge * min(1e-3, 10 / len(x)))
        )
        size, tasks = len(table.centres), -(-len(x) // TASK_ROWS)
        gram, moment = np.zeros((size, size)), np.zeros(size)
        with Workers(table, solvers.jobs_within(job, 24 * size**2)) as workers:
            # Each task's rows are spread over the table, so any first few are a fair sample.
            for more in workers.map(_sums, [slice(i, None, tasks) for i in range(tasks)]):
                gram += more[0]
                moment += more[1]
                if job.control.expired():
                    break
        gram.flat[:: size + 1] *= 1 + FAINT
        gram.flat[:: size + 1] += ridge
        weights = scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram.T, overwrite_a=True), moment)
        return table.centres, table.whitening @ weights


def _whitened(kernel: Kernel, centres: Floats, floor: float) -> tuple[Floats, Floats]:
    """Pivoted Cholesky drops the centres that add less than `floor`: many, for a smooth kernel."""
    matrix = exact.system(kernel, centres, 0.0, None)
    peak = matrix.diagonal().max()
    if not peak > floor:
        return centres[:1], np.zeros((1, 1))
    floor = max(floor, FAINT * peak)
    lower, order, rank, _ = scipy.linalg.lapack.dpstrf(matrix.T, floor, lower=1, overwrite_a=1)
    inverse = scipy.linalg.lapack.dtrtri(lower[:rank, :rank], lower=1, overwrite_c=1)[0]
    return centres[order[:rank] - 1], np.triu(inverse.T)


def _sums(table: _Table, rows: slice) -> tuple[Floats, Floats]:
    """ΦᵀΦ and Φᵀy over these rows."""
    x, y, size = table.x[rows], table.y[rows], len(table.centres)
    gram, moment = np.zeros((size, size)), np.zeros(size)
    for top in range(0, len(x), BLOCK_ROWS):
        block = table.embed(x[top : top + BLOCK_ROWS])
        features = np.empty((len(block), size))
        for band, pairs in exact.strips(block, table.centres):
            features[band] = table.kernel(pairs)
        for end in range(size, 0, -PANEL):  # U⁻¹ is triangular: panels skip its zeros
            panel = slice(max(0, end - PANEL), end)
            features[:, panel] = features[:, :end] @ table.whitening[:end, panel]
        gram += features.T @ features
        moment += y[top : top + BLOCK_ROWS] @ features
    return gram, moment
