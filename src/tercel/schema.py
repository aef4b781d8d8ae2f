"""The columns that a model expects, and the turning of any table into one numeric matrix."""

import hashlib
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tercel.arrays import Floats
from tercel.errors import TercelError
from tercel.parts import Part

UNSEEN = -1.0  # the code of a text value that the training rows did not have
MANY_NUMBERS = 10


def _folded(value: object) -> str:
    """One spelling for values that differ in letter case, spaces or number format alone."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).split()).casefold().removesuffix(".")
    try:
        return text if text.isdigit() else f"{float(text):.15g}"
    except ValueError:
        return text


@dataclass(frozen=True)
class Column(Part, tag="column"):
    name: str
    levels: tuple[str, ...] | None = None  # None for a numeric column
    missing_codes: tuple[float, ...] = ()
    dated: bool = False  # dates, used as days since 1970

    @classmethod
    def learn(cls, name: str, cells: pd.Series, missing_codes: tuple[float, ...]) -> Self:
        cells = cells.infer_objects()
        dated = pd.api.types.is_datetime64_any_dtype(cells)
        if dated or pd.api.types.is_numeric_dtype(cells):
            return cls(name, None, missing_codes, dated)
        values = pd.Series(np.asarray(cells.dropna().unique(), dtype=object))
        words = values[pd.to_numeric(values, errors="coerce").isna()]
        words = words[words.astype(str).str.strip() != ""]
        # A few stray words among many numbers are slips, which `encode` names.
        stray = len(values) > MANY_NUMBERS and cells.isin(words).sum() <= 0.05 * cells.count()
        if cells.dtype != "category" and (words.empty or stray):
            return cls(name, None, missing_codes)
        return cls(name, tuple(sorted({_folded(value) for value in values})))

    def encode(self, cells: pd.Series) -> Floats:
        if self.levels is not None:
            codes, values = pd.factorize(cells)
            known = {level: code for code, level in enumerate(self.levels)}
            return np.array([*(known.get(_folded(v), UNSEEN) for v in values), np.nan])[codes]
        if self.dated:
            since = pd.to_datetime(cells, errors="coerce", utc=True) - pd.Timestamp(0, tz="UTC")
            numbers = since / pd.Timedelta(days=1)
        else:
            numbers = pd.to_numeric(cells, errors="coerce")
        values = numbers.to_numpy(dtype=float, na_value=np.nan)
        for row in np.flatnonzero(np.isnan(values) & cells.notna().to_numpy()):
            if str(cells.iloc[row]).strip():
                raise TercelError(
                    f"Column {self.name!r} holds {'dates' if self.dated else 'numbers'}, but data "
                    f"row {row + 1} has {cells.iloc[row]!r}. Correct that cell, or empty it."
                )
        return np.where(np.isin(values, self.missing_codes), np.nan, values)


@dataclass(frozen=True)
class Schema(Part, tag="schema"):
    """In the matrix a gap is NaN, and text is the position of its level."""

    columns: tuple[Column, ...]
    named: bool  # False where the training columns had no names, and match by position

    @classmethod
    def learn(
        cls, frame: pd.DataFrame, missing_codes: Mapping[str, tuple[float, ...]] | None = None
    ) -> Self:
        if frame.columns.has_duplicates:
            name = frame.columns[frame.columns.duplicated()][0]
            raise TercelError(f"Two columns are named {name!r}. Give each its own name.")
        codes = missing_codes or {}
        named = all(isinstance(name, str) for name in frame.columns)
        names = list(frame.columns) if named else [f"x{i + 1}" for i in range(frame.shape[1])]
        columns = (
            Column.learn(name, frame.iloc[:, i], tuple(codes.get(name, ())))
            for i, name in enumerate(names)
        )
        return cls(tuple(columns), named)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def levels(self) -> tuple[int, ...]:
        """How many levels each column has: 0 for a numeric one."""
        return tuple(len(column.levels or ()) for column in self.columns)

    def encode(self, table: Any) -> Floats:
        if np.ndim(table) != 2:
            raise TercelError("The inputs must be a table. Write a single row as [[1, 2, 3]].")
        frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
        matrix = np.empty((len(frame), len(self.columns)))
        for i, position in enumerate(self._positions(list(frame.columns))):
            matrix[:, i] = self.columns[i].encode(frame.iloc[:, position])
        return matrix

    def _positions(self, given: list[Any]) -> list[int]:
        if not (self.named and any(isinstance(name, str) for name in given)):
            if len(given) != len(self.columns):
                raise TercelError(
                    f"The model takes {len(self.columns)} input columns, but the table has "
                    f"{len(given)}. Give these, in this order: {', '.join(self.names)}."
                )
            return list(range(len(given)))
        exact: dict[Any, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for position, name in enumerate(given):
            exact.setdefault(name, []).append(position)
            if name not in self.names:
                loose.setdefault(_folded(name), []).append(position)
        found = {name: exact.get(name) or loose.get(_folded(name), []) for name in self.names}
        if absent := [name for name, places in found.items() if len(places) != 1]:
            raise TercelError(
                f"The table needs exactly one column named {', '.join(map(repr, absent[:10]))}"
                f"{' and others' if len(absent) > 10 else ''}, as the model was trained with. "
                "Add or rename it; cells that are not known may stay empty."
            )
        return [places[0] for places in found.values()]


def data_hash(frames: Sequence[pd.DataFrame]) -> str:
    """Of the names and cells, so that one table has one hash in any file format."""
    digest = hashlib.sha256()
    for frame in frames:
        digest.update(ascii([str(name) for name in frame.columns]).encode())
        digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return digest.hexdigest()[:16]
