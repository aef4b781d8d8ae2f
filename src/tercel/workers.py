"""One task on many items, in parallel, with results that do not depend on the number of workers."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from functools import cache, partial
from typing import Generic, Self, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

_controller = cache(ThreadpoolController)


def single_threaded_blas() -> AbstractContextManager[object]:
    """A task on each core beats threads within a task; NumPy's and SciPy's pools also collide."""
    return _controller().limit(limits=1, user_api="blas")


class Workers(Generic[Shared]):
    """Within `with`, `map(task, items)` yields `task(shared, item)` for each item, in order.

    Tasks run on the active Dask cluster, if there is one, so they must pickle. Otherwise they run
    on threads, and gain only where they release the interpreter's lock.
    """

    def __init__(self, shared: Shared, n_jobs: int) -> None:
        self.shared = shared
        self.count = joblib.effective_n_jobs(n_jobs)

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        self._remote = None
        if "distributed" in sys.modules:  # no client exists before that is imported
            from tercel.cluster import active_client, sharing

            if client := active_client():
                self._remote = self._stack.enter_context(sharing(client, self.shared))
        self._stack.enter_context(single_threaded_blas())
        self._pool = ThreadPoolExecutor(self.count)
        self._stack.callback(self._pool.shutdown, cancel_futures=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def map(
        self, task: Callable[[Shared, Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Items that have not started are dropped when the iterator is abandoned."""
        if self._remote:
            return self._remote(task, items)
        each = map if self.count == 1 else self._pool.map
        return each(partial(task, self.shared), items)
