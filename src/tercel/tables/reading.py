"""Any supported file as a frame."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd


def read_table(path: str | Path, **options: Any) -> pd.DataFrame:
    path = Path(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        frame = pd.read_excel(path, engine="calamine")
    else:
        frame = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    frame.attrs["source"] = {"description": f"Read {path.name}.", "named": True, "notes": []}
    return frame


def read_blocks(path: str | Path, rows: int = 50_000, **options: Any) -> Iterator[pd.DataFrame]:
    yield read_table(path, **options)
