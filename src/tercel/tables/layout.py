"""Where a table lies among the rows of a sheet: titles, header rows, data and footers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tercel.errors import TercelError
from tercel.tables.cells import GUARD, kind_of

HEAD_ROWS = 200  # the layout is judged from these
TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|[合总共] ?计|总和|汇总|求和)[:：]?")
STATISTIC = re.compile(
    r"(?i)(average|avg|mean|median|min|max|std|sd|平均.?|均值|最.值|标准差)[.:：]?"
)
REMARK = re.compile(r"#|```|注|备注|说明|.*(: |：)")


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


def find_layout(head: list[list[str]], header: int | None) -> Layout:
    """Header rows are those whose cells differ in kind from the cells further down."""
    places = [i for i, row in enumerate(head) if any(row)]
    if not places:
        raise TercelError("The file is empty. Export the table again.")
    if header and header - 1 not in places:
        raise TercelError(f"Row {header} is empty. Give --header the row that has the names.")
    width = max(map(len, head))
    rows = [head[i] + [""] * (width - len(head[i])) for i in places]
    cells = np.array([row if width <= 200 else row[:100] + row[-100:] for row in rows], object)
    values, words, suspect = _compare_with_lower_rows(cells)
    filled = (cells != "").sum(axis=1)
    usual = np.median(filled[len(rows) // 2 :])
    wide = (2 * filled >= usual) & (cells[:, 1:].astype(bool).any(axis=1) | (usual < 2))
    data = int(np.argmax(np.append((values > words) & (filled >= usual), True)))
    above = np.flatnonzero((wide & (words > values))[:data])
    heading = (words > 0) & (4 * values <= words)
    heading |= np.isin(cells, ["", "-", "–", "—", "/"]).all(axis=1)  # no units, in a row of units

    if header:
        top = last = places.index(header - 1)
    elif header is None and len(above) and values.any():
        top = last = int(above[-1])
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
    while last + 1 < min(data, len(rows) - 1) and heading[last + 1]:
        last += 1
    main = top
    while not header and main < last and _is_caption(rows[main], rows[main + 1]):
        main += 1
    names, aliases = _names(rows[top : last + 1], main - top)
    return Layout(names, places[last] + 1, places[main] + 1, aliases, rows[main])


def _compare_with_lower_rows(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: the cells like those below, the cells unlike, and whether any stands alone."""
    like, unlike = np.zeros((2, *cells.shape), bool)
    middle = len(cells) // 2
    for j, column in enumerate(cells.T):
        kinds = np.array([kind_of(cell) for cell in column])
        counts = Counter(kind for kind in kinds[middle:] if kind != "gap")
        usual = max(counts, key=lambda kind: (counts[kind], kind != "text"), default="text")
        if usual != "text":
            like[:, j] = (kinds == usual) | ((kinds == "number") & (usual == "measure"))
            unlike[:, j] = ~like[:, j] & (kinds != "gap")
        elif len(seen := Counter(column[middle:])) < len(column) / 4:
            like[:, j] = [seen[cell] > 2 and kind_of(cell) != "gap" for cell in column]
    alone = unlike & (unlike[middle:].sum(axis=0) == 0)
    return like.sum(axis=1), unlike.sum(axis=1), alone.any(axis=1)


def _is_axis(rows: list[list[str]], worded: bool) -> bool:
    """Whether the first row, unlike the next, counts up: wavelengths, years, or 0, 1, 2."""

    def is_even(row: list[str]) -> bool:
        numbers = np.array([cell for cell in row if re.fullmatch(r"\d+(\.\d+)?", cell)], float)
        steps = np.diff(numbers)
        if len(steps) < 2 or not steps[0]:
            return False
        likely = worded or len(steps) > 3 or (steps[0] == 1 and not 0 < numbers[0] < 1900)
        return bool(likely and np.allclose(steps[1:], steps[:-1], rtol=0.3 if worded else 0.05))

    return len(rows) == 2 and is_even(rows[0]) and not is_even(rows[1])


def _is_caption(row: list[str], below: list[str]) -> bool:
    """Whether a row is a title, or names groups of the columns that the next row names."""
    gaps = any(lower and not cell for cell, lower in zip(row[1:], below[1:], strict=True))
    remark = row[0].startswith("#") or row[0].endswith((":", "："))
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


def data_blocks(sheet: Sheet) -> Iterator[pa.Table]:
    """The blocks without empty rows, repeats of the header, and totals or remarks at the end."""
    held, size = None, 0
    for block in sheet.blocks:
        block = _without_row(block, [""] * (block.num_columns - 1))
        if sheet.layout.cells and any(kind_of(cell) == "text" for cell in sheet.layout.cells):
            block = _without_row(block, sheet.layout.cells)
        size += len(block)
        if held is not None and len(block) >= 10:
            yield held
            held = None
        if len(block):
            held = block if held is None else pa.concat_tables([held, block])
    while held is not None and len(held) > 1 and _ends_in_footer(held, size):
        row = held.columns[-1][-1]
        sheet.notes.append(f"Row {row} is a total or a remark, and was left out.")
        held = held[:-1]
    if held is None:
        raise TercelError("The file has no rows of data. Export it again, or check --header.")
    yield held


def _text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")


def _without_row(block: pa.Table, row: list[str]) -> pa.Table:
    pairs = list(zip(block.columns[:-1], row, strict=False))
    if any(cells.type != pa.string() and (word or not cells.null_count) for cells, word in pairs):
        return block
    matches = np.arange(len(block))
    for cells, wanted in pairs:
        matches = matches[pc.equal(_text(cells.take(matches)), wanted).to_numpy()]
        if not len(matches):
            return block
    return block.take(np.delete(np.arange(len(block)), matches))


def _ends_in_footer(block: pa.Table, size: int) -> bool:
    columns = [_text(cells[-20:]).to_pylist() for cells in block.columns[:-1]]
    filled = [column for column in columns if column[-1]]
    *earlier, label = filled[0]
    if kind_of(label) != "text":
        return any(c[-2] and not c[-1] for c in columns[:2]) and _ends_in_sums(block)
    alone = len(filled) == 1 and len(columns) > 1
    misplaced = kind_of(earlier[0]) in ("number", "measure", "date")
    summary = TOTAL.fullmatch(label) or (STATISTIC.fullmatch(label) and (misplaced or size > 20))
    if summary or (alone and (misplaced or REMARK.match(label))):
        return bool(pc.sum(pc.equal(_text(block[columns.index(filled[0])]), label)).as_py() < 3)
    return _ends_in_sums(block) if misplaced else False


def _ends_in_sums(block: pa.Table) -> bool:
    """Whether the last cell of the last column is the sum of those above it."""
    try:
        cells = next(c for c in reversed(block.columns[:-1]) if _text(c[-1:])[0].as_py())
        *above, last = cells.drop_null().cast(pa.float64()).to_numpy()
    except pa.ArrowException:
        return False
    return bool(np.count_nonzero(above) > 4 and last != 0 and np.isclose(sum(above), last))
