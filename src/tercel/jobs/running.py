"""What surrounds a long job: its clock, its cluster and its journal."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from tercel import __version__
from tercel.control import Control
from tercel.errors import TercelError, require_extra
from tercel.jobs.options import Place
from tercel.jobs.output import JOURNAL, RESULT, claim
from tercel.journal import Journal
from tercel.schema import data_hash

RUNNING = ("resume", "scheduler")


@dataclass(frozen=True)
class Run:
    """Checks the output folder when built, so that a refusal comes before any work."""

    out: Place | None
    overwrite: bool
    resume: bool = False
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.out is None:
            if self.resume:
                raise TercelError("To resume, give the folder of the earlier run with --out.")
            return
        unfinished = (Path(self.out) / JOURNAL).exists()
        if (
            self.resume
            and not unfinished
            and not self.overwrite
            and (Path(self.out) / RESULT).exists()
        ):
            raise TercelError(f"The run in {self.out} has finished. There is nothing to resume.")
        claim(self.out, self.overwrite or (self.resume and unfinished))

    @property
    def folder(self) -> Path | None:
        return None if self.out is None else Path(self.out)

    @contextmanager
    def working(
        self, control: Control, tables: Sequence[pd.DataFrame | None], options: Mapping[str, Any]
    ) -> Iterator[Control]:
        """The journal is deleted once the block ends, unless there is work left to resume."""
        with ExitStack() as stack:
            if self.scheduler:
                require_extra("dask", "distributed")
                from tercel.cluster import connected

                stack.enter_context(connected(self.scheduler))
            if self.folder is None:
                yield control
                return
            path = self.folder / JOURNAL
            journal = self._journal(path, _identity([t for t in tables if t is not None], options))
            try:
                yield control.recording(journal)
            except Exception:
                if len(journal) <= 1:
                    path.unlink()
                    with suppress(OSError):
                        self.folder.rmdir()
                raise
            if not control.stopped:
                path.unlink()

    def _journal(self, path: Path, identity: dict[str, str]) -> Journal:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not self.resume:
            path.unlink(missing_ok=True)
        try:
            journal = Journal(path)
        except (ValueError, TypeError):
            raise TercelError(f"{path} is damaged. Start anew with --overwrite.") from None
        earlier = journal.recall("run")
        if earlier is None:
            journal.record("run", identity)
        elif changed := [
            name for name in identity | earlier if identity.get(name) != earlier.get(name)
        ]:
            raise TercelError(
                f"Cannot resume, because these have changed since the earlier run: "
                f"{', '.join(changed)}. Restore them, or start anew with --overwrite."
            )
        return journal


def _identity(tables: Sequence[pd.DataFrame], options: Mapping[str, Any]) -> dict[str, str]:
    hashes = {name: joblib.hash(value) for name, value in options.items() if name != "n_jobs"}
    return {"the data": data_hash(tables), "Tercel's version": __version__} | hashes
