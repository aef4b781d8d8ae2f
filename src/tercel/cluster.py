"""Work on a Dask cluster. Importing this module needs the extra `dask`."""

import asyncio
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any, cast

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that its threads are limited too)
from distributed import Client, KilledWorker, WorkerPlugin, default_client, get_worker
from threadpoolctl import threadpool_limits

from tercel.errors import TercelError

PATIENCE = 4  # seconds to wait for the scheduler, and then for a first worker
LOST = (CancelledError, asyncio.CancelledError, KilledWorker, OSError)


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Within this block, work goes to the cluster whose scheduler is at `address`."""
    try:
        client = Client(address, timeout=PATIENCE)
    except (OSError, ValueError) as error:
        raise TercelError(
            f"Cannot reach a Dask scheduler at {address}. Start one with `dask scheduler`, and "
            "give the address that it prints, such as tcp://HOST:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise TercelError(
                f"The scheduler at {address} has no workers. Start some: dask worker {address}"
            ) from None
        found = client.run(partial(version, "tercel"), on_error="return")
        if others := [worker for worker, each in found.items() if each != version("tercel")]:
            raise TercelError(f"Install Tercel {version('tercel')} on the workers {others}.")
        yield


def active_client() -> Client | None:
    """The client of joblib's backend, or else the default one; none within a worker's task."""
    with suppress(ValueError):
        get_worker()
        return None
    with suppress(ValueError):
        return getattr(joblib.parallel.get_active_backend()[0], "client", None) or default_client()
    return None


class _Holder(WorkerPlugin):
    """The scheduler keeps a plugin, and hands it to every worker, also to one that joins later."""

    def __init__(self, shared: Any) -> None:
        self.shared = shared

    def setup(self, worker: Any) -> None:
        self._limits = threadpool_limits(1, "blas")

    def teardown(self, worker: Any) -> None:
        self._limits.restore_original_limits()


class _Sealed:
    """Hides an item from Dask, which would take it apart in search of tasks and keys."""

    def __init__(self, item: Any) -> None:
        self.item = item


def _run(name: str, task: Callable[[Any, Any], Any], sealed: _Sealed) -> Any:
    return task(cast(_Holder, get_worker().plugins[name]).shared, sealed.item)


@contextmanager
def sharing(client: Client, shared: Any) -> Iterator[Callable[..., Iterator[Any]]]:
    """Send `shared` once, and give the function that maps a task over items with it."""
    name = f"tercel-{uuid.uuid4().hex}"

    def each(task: Callable[[Any, Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        sealed = [_Sealed(item) for item in items]
        # Dask cancels the task of a future that is dropped.
        futures = deque(client.map(partial(_run, name, task), sealed, key="tercel", pure=False))
        while futures:
            try:
                yield futures.popleft().result()
            except LOST as error:
                raise TercelError(
                    f"The cluster failed: {error}. Mend it, and run again with --resume."
                ) from error

    client.register_plugin(_Holder(shared), name=name)
    try:
        yield each
    finally:
        if client.status == "running":
            client.unregister_worker_plugin(name)
