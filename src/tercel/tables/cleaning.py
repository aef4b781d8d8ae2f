"""Any frame as columns of numbers, dates or text, with every kind of gap as NaN."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype, is_timedelta64_dtype

from tercel.errors import TercelError
from tercel.schema import Schema
from tercel.tables.cells import PLAIN_GAPS, Reading, complaint, read_column
from tercel.tables.names import unique_names
from tercel.tables.outliers import floats


def split_marks(missing: Iterable[float | str]) -> tuple[tuple[float, ...], tuple[str, ...]]:
    """The user's marks for a gap, as numbers and as words."""
    words = tuple(str(mark).strip().replace("−", "-") for mark in missing)
    codes = pd.to_numeric(pd.Series([word.replace(",", ".") for word in words]), errors="coerce")
    return tuple(map(float, codes.dropna())), words


def named(frame: pd.DataFrame) -> pd.DataFrame:
    """With a text of its own as each column's name, and an index of dates as a column."""
    if isinstance(frame.columns, pd.RangeIndex):
        names = [""] * frame.shape[1]
    else:
        parts = (name if isinstance(name, tuple) else (name,) for name in frame.columns)
        names = [" ".join(filter(None, map(str, part))) for part in parts]
    frame = frame.set_axis(unique_names(names), axis=1)
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        if isinstance(level, pd.DatetimeIndex | pd.PeriodIndex) and level.name not in frame:
            frame.insert(0, unique_names([*frame, str(level.name or "index")])[-1], level)
    return frame


def typed(
    frame: pd.DataFrame, words: Collection[str], text: Collection[str]
) -> tuple[pd.DataFrame, dict[str, Reading]]:
    """The frame with its text read, except in the columns `text`, and each faulty reading."""
    columns, faults = {}, {}
    known_strays = frame.attrs.get("source", {}).get("strays", {})
    for label, cells in frame.items():
        name = str(label)
        if cells.dtype.kind == "c":
            raise TercelError(f"Column {name!r} is complex. Give its real part or its modulus.")
        if cells.dtype.kind == "M" and isinstance(cells.dtype, pd.ArrowDtype):
            cells = pd.to_datetime(cells.astype(object))
        elif is_timedelta64_dtype(cells):
            cells = cells.dt.total_seconds()
        elif isinstance(cells.dtype, pd.PeriodDtype):
            cells = cells.dt.to_timestamp()
        elif is_numeric_dtype(cells) and not isinstance(cells.dtype, np.dtype):
            cells = cells.astype(float)
        if cells.dtype.kind == "f":
            cells = cells.mask(np.isinf(cells)) if np.isinf(cells).any() else cells
        elif cells.dtype == bool:
            cells = cells.astype(int)
        elif not is_numeric_dtype(cells) and not is_datetime64_any_dtype(cells):
            kind = "text" if name in text or cells.dtype == "category" else None
            strings = pa.table({name: cells.astype("string[pyarrow]")})[0].cast(pa.string())
            reading = read_column(strings.combine_chunks(), kind=kind, missing=words)
            if name in known_strays and cells.dtype == object and not kind:
                # The unit is off the other cells by now, so a stray 12 among "3万" looks like them.
                left = [
                    (c, i) for i, c in enumerate(cells) if isinstance(c, str) and c not in words
                ]
                reading.strays = dict(left[:1])
            if complaint(name, reading, {}):
                faults[name] = reading
            values = pd.Series(reading.values)
            if reading.kind == "number" and not reading.strays:
                values = pd.to_numeric(values)  # digits such as 007, which reading preserves
            elif cells.dtype == "category":
                values = values.astype("category")
            cells = values.set_axis(frame.index)
        columns[name] = cells.array
    result = pd.DataFrame(columns, index=frame.index, copy=False)
    result.attrs = frame.attrs
    return result, faults


def read_cells(frame: pd.DataFrame, like: Schema | None = None) -> pd.DataFrame:
    """`typed` under the frame's own labels, for training or for the numeric columns of `like`."""
    places = like.positions(list(frame)) if like else range(frame.shape[1])
    names = like.names if like else unique_names(list(map(str, frame)))
    text = [column.name for column in like.columns if column.levels] if like else []
    cells = frame.iloc[:, places].set_axis(names, axis=1)
    cells, faults = typed(cells, like.gap_words if like else (), text)
    for name, reading in faults.items():
        raise TercelError(f"{complaint(name, reading, {})}.")
    return cells if like and like.named else cells.set_axis(frame.columns[places], axis=1)


def without_codes(frame: pd.DataFrame, codes: dict[str, tuple[float, ...]]) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for name in codes:
        if name in frame and is_numeric_dtype(frame[name]):
            values = floats(frame[name])
            if (coded := np.isin(values, codes[name])).any():
                frame[name] = np.where(coded, np.nan, values)
    return frame


def count_gaps(cells: pd.Series) -> int:
    """In text, words such as "None" count too, but not NA among other codes such as EU."""
    gaps = int(np.count_nonzero(cells.isna()))
    if is_numeric_dtype(cells) or is_datetime64_any_dtype(cells):
        return gaps
    counts = cells.value_counts()
    levels = counts.index.astype(str)
    marked = levels.str.lower().isin(PLAIN_GAPS)
    if (levels.str.isupper() & (levels.str.len() > 1)).all():
        marked &= levels != "NA"
    return gaps + int(counts[marked].sum())
