"""Where a table lies among the rows of a sheet: titles, header rows and data."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tercel.errors import TercelError, unknown
from tercel.schema import Schema
from tercel.tables.cells import GUARD, kind_of
from tercel.tables.dates import ORDERS

HEAD_ROWS = 200  # the layout is judged from these
DECIMALS = {None: None, ".": ".", ",": ",", "point": ".", "comma": ","}


@dataclass
class Options:
    """As `read_table` takes them."""

    sheet: str | int | None = None
    header: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    like: Schema | None = None

    def __post_init__(self) -> None:
        if self.decimal not in DECIMALS:
            raise unknown("decimal mark", self.decimal, ("point", "comma"))
        if self.date_order not in (None, *ORDERS):
            raise unknown("date order", self.date_order, ORDERS)
        if self.header is not None and self.header not in range(10_001):
            raise TercelError("--header takes the number of the row with the names, or 0 for none.")
        self.decimal = DECIMALS[self.decimal]


@dataclass
class Layout:
    names: list[str]  # empty where a column has none
    start: int = 0  # how many rows lie above the data
    header: int | None = None  # the row of the names from 1, or 0 for none
    aliases: dict[str, int] = field(default_factory=dict)  # names in the other header rows
    cells: list[str] = field(default_factory=list)  # the header row as it is written


@dataclass
class Sheet:
    """Cells as a format holds them. The last column of a block has the file's row numbers."""

    what: str
    layout: Layout
    blocks: Iterable[pa.Table]
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
    first_column: int = 1


def as_block(columns: Iterable[pa.Array], first_row: int) -> pa.Table:
    arrays = list(columns)
    arrays.append(pa.array(np.arange(len(arrays[0])) + first_row))
    return pa.table(arrays, names=[str(i) for i in range(len(arrays))])


def used_width(row: list[str]) -> int:
    return next((i for i in range(len(row), 0, -1) if row[i - 1]), 0)


def find_layout(head: list[list[str]], options: Options) -> Layout:
    """Header rows are those whose cells differ in kind from the cells further down."""
    places = [i for i, row in enumerate(head) if any(row)]
    header, names = options.header, options.like.names if options.like else []
    if header is None and any(kind_of(name) == "number" for name in names):  # such as wavelengths
        header = next((i + 1 for i in places if {*names} <= {*head[i]}), None)
    if not places:
        raise TercelError("The file is empty. Export the table again.")
    if header and header - 1 not in places:
        raise TercelError(f"Row {header} is empty. Give --header the row that has the names.")
    width = max(map(len, head))
    rows = [head[i] + [""] * (width - len(head[i])) for i in places]
    cells = np.array([row if width <= 200 else row[:100] + row[-100:] for row in rows], object)
    values, words, records, suspect = _compare_with_lower_rows(cells)
    filled = (cells != "").sum(axis=1)
    usual = np.median(filled[len(rows) // 2 :])
    wide = (2 * filled >= usual) & (cells[:, 1:].astype(bool).any(axis=1) | (usual < 2))
    data = int(np.argmax(np.append((values > words) & (filled >= usual), True)))
    above = np.flatnonzero((wide & (words > values))[:data])
    ones = (cells == "1").sum(axis=1) * (words > 1)  # 1 is also a unit
    heading = (words > 0) & (4 * (values - ones) <= words) & ~records
    heading |= np.isin(cells, ["", "-", "–", "—", "/"]).all(axis=1)  # no units, in a row of units

    if header:
        top = last = places.index(header - 1)
    elif header is None and len(above) and values.any():
        top = last = int(above[heading[above]][-1] if heading[above].any() else above[0])
        while top and places[top - 1] == places[top] - 1 and not values[top - 1]:
            top -= 1
    else:
        top = last = int(np.argmax(wide & (values > 0) if values.any() else filled))
        if header == 0 or (values.any() and not _is_axis(rows[top : top + 2], words[top] > 0)):
            if header is None and suspect[top]:
                raise TercelError(
                    f"Row {places[top] + 1} has both words and numbers, so it may hold names or "
                    f"data. Give --header {places[top] + 1} for names, or --header 0 for data."
                )
            return Layout([""] * width, places[top], 0)
    while last + 1 < min(data, len(rows) - 1) and (
        heading[last + 1] or (last + 1 in above and _is_caption(rows[last], rows[last + 1]))
    ):
        last += 1
    main = top
    while not header and any(_is_caption(rows[main], row) for row in rows[main + 1 : last + 1]):
        main += 1
    names, aliases = _names(rows[top : last + 1], main - top)
    return Layout(names, places[last] + 1, places[main] + 1, aliases, rows[main])


def _compare_with_lower_rows(cells: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each row: how many of its values are like those below, and how many cells are unlike;
    whether a date or a category shows it to be data; whether it has a word where none follows.
    """
    like, unlike, level = np.zeros((3, *cells.shape), bool)
    middle, dated = len(cells) // 2, np.zeros(len(cells), bool)
    for j, column in enumerate(cells.T):
        kinds = np.array([kind_of(cell) for cell in column])
        counts = Counter(kind for kind in kinds[middle:] if kind != "gap")
        usual = max(counts, key=lambda kind: (counts[kind], kind != "text"), default="text")
        if usual == "text":
            seen = Counter(column[middle:])
            level[:, j] = (kinds == "text") & [seen[cell] > 2 for cell in column]
        else:
            like[:, j] = (kinds == usual) | ((kinds == "number") & (usual == "measure"))
            unlike[:, j] = ~like[:, j] & (kinds != "gap")
            dated |= like[:, j] & (usual == "date")
    alone = unlike & ~unlike[middle:].any(axis=0)
    words, levels = unlike.sum(axis=1), level.sum(axis=1)
    records = dated | ((levels > 0) & (2 * levels >= words))
    return like.sum(axis=1), words, records, alone.any(axis=1)


def _is_axis(rows: list[list[str]], worded: bool) -> bool:
    """Whether the first row, unlike the next, counts up: wavelengths, years, or 0, 1, 2."""

    def counts(row: list[str]) -> bool:
        numbers = np.array([cell for cell in row if re.fullmatch(r"\d+(\.\d+)?", cell)], float)
        steps = np.diff(numbers)
        if len(steps) < 2 or not steps[0]:
            return False
        if (steps > 0).all() and 1700 < numbers[0] < numbers[-1] < 2100:
            return True
        likely = worded or len(steps) > 3 or (steps[0] == 1 and not 0 < numbers[0] < 1900)
        return bool(likely and np.allclose(steps[1:], steps[:-1], rtol=0.3 if worded else 0.05))

    return len(rows) == 2 and counts(rows[0]) and not counts(rows[1])


def _is_caption(row: list[str], below: list[str]) -> bool:
    """Whether a row is a title, or names groups of the columns that the next row names."""
    gaps = any(lower and not cell for cell, lower in zip(row[1:], below[1:], strict=True))
    remark = row[0].startswith("#") or row[0].endswith((":", "："))
    remark |= len(row) > 1 and kind_of(row[1]) in ("number", "date") and kind_of(below[1]) == "text"
    full = used_width(below) == sum(map(bool, below)) == len(set(below) - {""})
    return gaps or (remark and full and row[0] != "#") or 2 * len(set(row)) <= len(set(below))


def _names(rows: list[list[str]], main: int) -> tuple[list[str], dict[str, int]]:
    """A name comes from the main row, else from another. A repeated one gains its group's."""
    rows = [[_tidy(cell) for cell in row] for row in rows]
    rows[main][0] = re.sub(r"^[#%] +", "", rows[main][0])
    upper = rows[main - 1] if main and any(rows[main - 1][1:]) else [""] * len(rows[main])
    columns = list(zip(*rows[main:], upper, strict=True))
    plain = [next(filter(None, column), "") for column in columns]
    counts = Counter(plain)
    aliases: dict[str, int] = {}
    names, group = [], ""
    for j, (name, column) in enumerate(zip(plain, columns, strict=True)):
        group = upper[j] or group
        others = [cell for cell in (group, *column[1:-1]) if cell and cell != name]
        names.append(f"{group} {name}" if name and counts[name] > 1 and group in others else name)
        for other in others:
            aliases |= dict.fromkeys((f"{other} {name}", f"{name} {other}"), j)
    seen = Counter(cell for column in columns for cell in set(column))
    aliases |= {cell: j for j, column in enumerate(columns) for cell in column if seen[cell] == 1}
    return names, {alias: j for alias, j in aliases.items() if alias and alias != names[j]}


def _tidy(name: str) -> str:
    """A name on one line. Chinese takes no space at a line break."""
    name = re.sub(r"(?<=[\u3000-\uffef])\s*\n\s*|\s*\n\s*(?=[\u3000-\uffef])", "", name)
    return re.sub(r"\s*[\n\r\t]\s*", " ", re.sub(GUARD, r"\1", name))
