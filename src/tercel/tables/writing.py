"""Frames as files."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from tercel.files import replacing


def write_table(
    path: str | Path, table: pd.DataFrame | Iterable[pd.DataFrame] | Mapping[str, pd.DataFrame]
) -> None:
    with replacing(Path(path)) as scratch:
        if isinstance(table, Mapping):
            with pd.ExcelWriter(scratch) as book:
                for name, frame in table.items():
                    frame.to_excel(book, sheet_name=name, index=False)
        else:
            frame = table if isinstance(table, pd.DataFrame) else pd.concat(table)
            frame.to_csv(scratch, index=False, encoding="utf-8-sig")
