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
LARGEST = 1e100  # the squares of larger numbers, or of their inverses, may overflow


def folded(name: object) -> str:
    """One spelling for names that differ in letter case, spaces or character width alone."""
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def _level(value: object) -> str:
    """The same for categories, which also match in any number format, and true matches 1."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).split()).casefold().removesuffix(".")
    try:
        return text if text.isdigit() else f"{float(text):.15g}"
    except ValueError:
        return {"true": "1", "false": "0"}.get(text, text)


def require_scale(name: str, values: Floats) -> None:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if len(sizes) and (sizes.min() > LARGEST or sizes.max() < 1 / LARGEST):
        raise TercelError(
            f"The numbers in {name!r}, such as {sizes[0]:.3g}, are too far from 1 to compute "
            "with. Use another unit, or their logarithm."
        )


@dataclass(frozen=True)
class Column(Part, tag="column"):
    name: str
    levels: tuple[str, ...] | None = None  # None for a numeric column
    missing_codes: tuple[float, ...] = ()
    dated: bool = False  # dates, used as days since 1970

    @classmethod
    def learn(cls, name: str, cells: pd.Series, missing_codes: tuple[float, ...]) -> Self:
        """Text is categories here: `tables.cleaning.typed` is what finds numbers in it."""
        if pd.api.types.is_numeric_dtype(cells):
            require_scale(name, cells.to_numpy(dtype=float, na_value=np.nan))
            return cls(name, None, missing_codes)
        if pd.api.types.is_datetime64_any_dtype(cells):
            return cls(name, dated=True)
        return cls(name, tuple(sorted(set(map(_level, cells.dropna().unique())))) or None)

    def encode(self, cells: pd.Series) -> Floats:
        if self.levels is not None:
            codes, values = pd.factorize(cells)
            known = {level: code for code, level in enumerate(self.levels)}
            return np.array([*(known.get(_level(v), UNSEEN) for v in values), np.nan])[codes]
        if self.dated:
            since = pd.to_datetime(cells, errors="coerce", utc=True) - pd.Timestamp(0, tz="UTC")
            numbers = since / pd.Timedelta(days=1)
        elif cells.dtype.kind in "mM":
            numbers = cells.dt.total_seconds() if cells.dtype.kind == "m" else cells.isna() * np.nan
        else:
            numbers = pd.to_numeric(cells, errors="coerce")
        values = numbers.to_numpy(dtype=float, na_value=np.nan)
        for row in np.flatnonzero(np.isnan(values) & cells.notna().to_numpy()):
            if str(cells.iloc[row]).strip():
                raise TercelError(
                    f"Column {self.name!r} holds {'dates' if self.dated else 'numbers'}, but data "
                    f"row {row + 1} has {cells.iloc[row]!r}. Correct that cell, or empty it."
                )
        gaps = np.isin(values, self.missing_codes) | np.isinf(values)
        return np.where(gaps, np.nan, values.clip(-LARGEST, LARGEST))


@dataclass(frozen=True)
class Schema(Part, tag="schema"):
    """In the matrix a gap is NaN, and text is the position of its level."""

    columns: tuple[Column, ...]
    named: bool  # False where the training columns had no names, and match by position
    table: tuple[str, ...] = ()  # every column of the training table, in its order
    target: str = ""
    gap_words: tuple[str, ...] = ()  # the user's own marks for a gap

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

    def names_for(self, width: int) -> Sequence[str]:
        """For a table without a header: the training table's, less the target, or the inputs."""
        layouts = self.table, [name for name in self.table if name != self.target], self.names
        return next((names for names in layouts if len(names) == width), ())

    def encode(self, table: Any) -> Floats:
        if np.ndim(table) != 2:
            raise TercelError("The inputs must be a table. Write a single row as [[1, 2, 3]].")
        frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
        matrix = np.empty((len(frame), len(self.columns)))
        for i, position in enumerate(self.positions(list(frame.columns))):
            matrix[:, i] = self.columns[i].encode(frame.iloc[:, position])
        return matrix

    def positions(self, given: list[Any]) -> list[int]:
        """Where each column is among these labels."""
        labelled = any(isinstance(name, str) for name in given) or {*self.names} <= {
            *map(str, given)
        }
        if not (self.named and labelled):
            if len(given) != len(self.columns):
                raise TercelError(
                    f"The model takes {len(self.columns)} input columns, but the table has "
                    f"{len(given)}. Give these, in this order: {', '.join(self.names)}."
                )
            return list(range(len(given)))
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for position, name in enumerate(given):
            exact.setdefault(str(name), []).append(position)
            if str(name) not in self.names:
                loose.setdefault(folded(name), []).append(position)
        found = {name: exact.get(name) or loose.get(folded(name), []) for name in self.names}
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
