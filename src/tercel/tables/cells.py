"""A column of text as numbers, dates or text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tercel.tables.dates import clock_seconds, each_distinct, is_date, read_dates

# Marks for a gap, in lower case. In a column of text they stay as they are written.
PLAIN_GAPS = ("na", "n/a", "nan", "null", "none", "?", "#n/a")
GAP = (  # for both Python and Arrow
    r"^(?:[-–—－_*#./\\?]*|n\.?a\.?|n/a|null|none|nil|missing|no ?data|<na>|nat|\\n|k\.a\.|n\.v\."
    r"|[-+]?(nan(\(ind\)|%)?|inf|infinity|∞|1\.#[a-z]+0*)|#n/?[avd]|#\S+[!?]"
    r"|无|空|缺|缺失|缺测|未测|未知|暂无|暂?无数据)$"
)
QUANTITY = re.compile(
    r"(?P<coin>[$€£¥]?) ?(?P<digits>[+-]?(?:\d(?:[\d.,'’]| (?=\d{3}))*|[.,]\d+)(?:[eE][+-]?\d+)?)"
    r" ?(?P<unit>(?:(?:[^\W\d_]|[°%‰$€£¥±\"])(?:\D|(?<=[ms])\^?-?[123]){0,15})?)"
)
NUMBER = {
    point: re.compile(
        rf"[+-]?(\d+([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d+)?"
        rf"|[+-]?[1-9]\d{{0,2}}([{group} '’]\d{{3}})+([{point}]\d*)?"
    )
    for point, group in (".,", ",.")
}
TRUTHS = {"true": 1.0, "false": 0.0}
GUARD = r"^'([-=+@])"  # the apostrophe by which a CSV file keeps =1+1 from being a formula
CODE = r"^0\d+$|^\d{16,}$"  # digits that a number would not keep


@dataclass
class Reading:
    values: Any  # where cells are stray, objects: the values, with those cells as text
    kind: str  # "number", "date" or "text"
    strays: dict[str, int] = field(default_factory=dict)  # bad cells, and where each first is
    orders: list[str] = field(default_factory=list)  # of dates; several leave them as text
    marks: list[str] = field(default_factory=list)  # those that were read as gaps
    unit: str = ""


def split_quantity(text: str) -> tuple[str, str]:
    """The digits and the unit of a cell such as "14 kg"; two empty texts for any other."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip("\u200b")
    if "±" in text or "D" in text:  # a tolerance, or Fortran's exponent
        text = re.sub(r"(?<=\d)D(?=[-+]\d\d$)", "e", re.sub(r"± ?[\d.,]+", "±", text))
    match = QUANTITY.fullmatch(text)
    return (match["digits"], match["coin"] + match["unit"]) if match else ("", "")


@lru_cache(maxsize=4096)
def kind_of(text: str) -> str:
    """One of gap, number, measure (a number with a unit), date and text."""
    if re.match(GAP, text.lower()):
        return "gap"
    digits, unit = split_quantity(text)
    if any(pattern.fullmatch(digits) for pattern in NUMBER.values()):
        return "measure" if unit else "number"
    return "date" if is_date(text) or clock_seconds(text.lower()) > -np.inf else "text"


def decimal_mark(cells: Iterable[str]) -> tuple[str | None, list[str]]:
    """The decimal mark that the cells show, if any, and those like 1,234 that fit both marks."""
    votes: Counter[str] = Counter()
    doubtful = []
    for digits, _ in map(split_quantity, cells):
        marks = [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(digits)]
        if len(marks) == 1:
            votes.update(marks)
        elif marks and ("." in digits or "," in digits):
            doubtful.append(digits)
    mark = max(NUMBER, key=lambda mark: votes[mark])
    return mark if 20 * votes[mark] > len(doubtful) else None, doubtful


def sample(cells: pa.Array, size: int = 300) -> list[str]:
    filled = cells.drop_null()
    return filled.take(np.linspace(0, len(filled) - 1, min(size, len(filled)), dtype=int)).tolist()


def without(cells: pa.Array, marks: Collection[str]) -> pa.Array:
    marked = pc.is_in(cells, pa.array(marks, pa.string()))
    return pc.if_else(marked, None, cells) if marked.true_count else cells


def read_column(
    cells: pa.Array,
    decimal: str = ".",
    order: str | None = None,
    kind: str | None = None,
    missing: Collection[str] = (),
) -> Reading:
    """Read cells as `kind`, or as what most of them are. `missing` adds marks for a gap."""
    if not pa.types.is_string(cells.type):
        inexact = pa.types.is_integer(cells.type) and cells.null_count  # as floats
        if kind != "text" and not inexact:
            dated = pa.types.is_timestamp(cells.type)
            return Reading(cells.to_pandas(), "date") if dated else _numbers(cells)
        cells = cells.cast(pa.string())
    if not missing and (plain := _plain(cells, decimal, kind)):
        return plain
    cells = without(pc.utf8_trim_whitespace(cells), ["", *missing])
    text = Reading(cells.to_pandas(), "text")
    if kind == "text" or (not kind and _usual_kind(cells) == "text"):
        return text
    marked = pc.match_substring_regex(pc.utf8_lower(cells), GAP).fill_null(False)
    known = pc.if_else(marked, None, cells)
    if (reading := _plain(known, decimal, kind)) is None:
        usual = kind or _usual_kind(known)
        if usual not in ("date", "number"):
            return text
        reading = _dates(known, order) if usual == "date" else _quantities(known, decimal)
        bad = np.flatnonzero(pd.isna(reading.values) & known.is_valid().to_numpy(False))
        words = text.values.iloc[bad]
        if len(bad):
            if not kind and not _are_strays(words, reading):
                return text
            reading.strays = {word: int(row) for row, word in words.drop_duplicates()[:20].items()}
            reading.values = pd.Series(reading.values, dtype=object)
            reading.values.iloc[bad] = words.to_numpy(object)
        if len(reading.orders) > 1:
            reading.values = text.values
    reading.marks = cells.filter(marked).unique().tolist()
    return reading


def _usual_kind(cells: pa.Array) -> str:
    """What most of the cells are, leaving gaps aside if there is anything else."""
    kinds = Counter(kind_of(cell).replace("measure", "number") for cell in sample(cells))
    if kinds.pop("gap", 0) > 10 * kinds.total():
        return "gap"
    return next((kind for kind, count in kinds.items() if 2 * count > kinds.total()), "text")


def _are_strays(words: pd.Series, reading: Reading) -> bool:
    """Whether the words are faults among measurements, rather than categories among others."""
    values = pd.Series(reading.values).dropna()
    if len(words) >= len(values):
        return False
    few = len(words) <= max(1 + (len(values) >= 8), len(values) // 20)
    if reading.kind == "date":
        return few
    measured = values.nunique() > (10 if (values % 1).any() else 60)
    if few:  # unless it is the last of the classes 1, 2, 3, 4+
        return values.nunique() > 10 or len(words) < 3
    return bool(measured and words.nunique() <= 20)


def _numbers(numbers: Any) -> Reading:
    values = np.asarray(numbers)
    if values.dtype.kind == "f":
        if np.isinf(values).any():
            values = np.where(np.isinf(values), np.nan, values)
        elif not (values[:100] % 1).any() and -1e15 < values.min() <= values.max() < 1e15:
            whole = values.astype(np.int64)
            values = whole if (whole == values).all() else values
    return Reading(values, "number")


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        cells[:100].cast(kind)  # a failing cast is slow
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def _plain(cells: pa.Array, decimal: str, kind: str | None) -> Reading | None:
    """The fast way, for a column of nothing but ISO dates, or nothing but bare finite numbers."""
    dated = kind == "date" or (not kind and cells.null_count < len(cells))
    if dated and (stamps := _cast(cells, pa.timestamp("us"))) is not None:
        return Reading(stamps.to_pandas(), "date")
    if decimal == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    if kind not in (None, "number") or (numbers := _cast(cells, pa.float64())) is None:
        return None
    if pc.all(pc.is_finite(numbers)).as_py() is False:
        return None
    if pc.all(pc.equal(numbers, pc.floor(numbers))).as_py():
        suspect = pc.or_(pc.starts_with(cells, "0"), pc.greater_equal(numbers, 1e15))
        if pc.any(pc.match_substring_regex(cells.filter(suspect).unique(), CODE)).as_py():
            return Reading(cells.to_pandas(), "number")
    return _numbers(numbers)


def _quantities(cells: pa.Array, decimal: str) -> Reading:
    """Numbers with grouped digits, another decimal mark, or the unit that most cells have."""
    some = sample(cells)
    own, doubtful = decimal_mark(some)
    if own and 2 * len(doubtful) < len(some):
        decimal = own
    units = Counter(unit for digits, unit in map(split_quantity, some) if digits)
    usual = max(units, key=lambda unit: units[unit], default="")
    # A bare 12 among "14 kg" is in kg too, but not one among "3万", nor 316 beside the steel 316L.
    implied = len(set(some)) > 10 and not re.match(r"[万亿千]|[kKM]$", usual)
    plain = str.maketrans(dict.fromkeys(".,'’ ", "") | {decimal: "."})

    def parse(text: str) -> float:
        digits, unit = split_quantity(text)
        same = unit == usual or (not unit and (implied or digits == "0"))
        fits = same and NUMBER[decimal].fullmatch(digits)
        return float(digits.translate(plain)) if fits else TRUTHS.get(text.lower(), np.nan)

    reading = _numbers(each_distinct(cells, parse))
    reading.unit = usual
    return reading


def _dates(cells: pa.Array, order: str | None) -> Reading:
    stamps, orders = read_dates(cells, order)
    return Reading(stamps, "date", orders=orders)


def complaint(name: str, reading: Reading, rows: dict[str, str]) -> str | None:
    """Why the column cannot be used, if so. `rows` says where the stray cells are in the file."""
    for cell, position in reading.strays.items():
        return (
            f"Column {name!r} holds {reading.kind}s, but "
            f"{rows.get(cell, f'data row {position + 1}')} has {cell!r}. Correct or empty that cell"
        )
    if len(reading.orders) > 1:
        return (
            f"The dates in column {name!r}, such as {reading.values.dropna().iloc[0]!r}, can be "
            f"read in several ways. Give --date-order {' or '.join(reading.orders)}"
        )
    return None
