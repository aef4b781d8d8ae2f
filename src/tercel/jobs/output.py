"""The output folder. An earlier run's files are replaced only when asked, and only when whole."""

import json
import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tercel.errors import TercelError

RESULT, JOURNAL = "result.json", "journal.jsonl"
OURS = (RESULT, "model.tercel", "report.html", "figures", "predictions.csv", "forecast.csv")


def unused(path: Path) -> Path:
    """`path`, or the first of path-2, path-3, ... that does not exist."""
    numbered = (path.with_stem(f"{path.stem}-{i}") if i > 1 else path for i in count(1))
    return next(each for each in numbered if not each.exists())


def claim(out: str | os.PathLike[str], overwrite: bool) -> Path:
    """Check, before any work is done, that results can go into this folder."""
    folder = Path(out)
    if folder.exists() and not folder.is_dir():
        raise TercelError(f"{folder} is a file. Give --out a folder.")
    taken = [name for name in OURS if (folder / name).exists()]
    if (folder / JOURNAL).exists() and not overwrite:
        raise TercelError(
            f"{folder} holds an unfinished run. Add --resume to go on with it, or --overwrite to "
            "start anew, or choose another --out."
        )
    if taken and not overwrite:
        raise TercelError(
            f"{folder} already holds {', '.join(taken)}. Choose another --out, or add --overwrite."
        )
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise TercelError(f"Cannot write in {nearest}. Choose another --out.")
    return folder


@contextmanager
def publishing(folder: Path, summary: dict[str, Any]) -> Iterator[Path]:
    """A scratch folder. If the block succeeds, its files and `summary` move into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as name:
        scratch = Path(name)
        yield scratch
        (scratch / RESULT).write_text(to_json(summary), encoding="utf-8")
        files = sorted(path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file())
        manifest = folder / ".files"
        earlier = manifest.read_text(encoding="utf-8").splitlines() if manifest.exists() else []
        (scratch / manifest.name).write_text("\n".join(f.as_posix() for f in files), "utf-8")
        stale = (
            [f for f in folder.rglob("*") if f.relative_to(folder).as_posix() in earlier]
            if earlier
            else []
        )
        for file in [*files, Path(manifest.name)]:
            (folder / file).parent.mkdir(exist_ok=True)
            (scratch / file).replace(folder / file)
        for path in stale:
            if path.relative_to(folder) not in files:
                path.unlink()


def to_json(value: Any) -> str:
    """Strict JSON in ASCII, which every terminal and reader takes."""
    return json.dumps(_plain(value), indent=2, default=str)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(each) for each in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def beside(frame: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """The rows with the answers added. An input column that bears an answer's name is renamed."""
    for name in answers.columns.intersection(frame.columns):
        free = (f"{name} (input{f' {i}' * (i > 1)})" for i in count(1))
        frame = frame.rename(columns={name: next(n for n in free if n not in frame.columns)})
    return pd.concat([frame, answers.set_axis(frame.index)], axis=1)
