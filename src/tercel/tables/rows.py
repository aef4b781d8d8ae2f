"""Rows below the header that are not data: empty ones, repeated headers, totals and remarks."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tercel.errors import TercelError
from tercel.tables.cells import kind_of
from tercel.tables.layout import Sheet

SUBTOTALS = ("小计", "Subtotal", "subtotal", "SUBTOTAL")
TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|[合总共] ?计|总和|汇总|求和)[:：]?")
STATISTIC = re.compile(
    r"(?i)(average|avg|mean|median|(min|max)(imum)?|std?\.? ?dev|std|sd|mittelwert|moyenne"
    r"|平均.?|均值|中位数|最.值|标准偏?差|方差)[.:：]?"
)
REMARK = re.compile(r"#|```|注|备注|说明|.*(: |：)")


def data_blocks(sheet: Sheet) -> Iterator[pa.Table]:
    """Each block is held back until the next has come, since the last may end in a footer."""
    held, size = None, 0
    for block in sheet.blocks:
        block = _without_row(block, [""] * (block.num_columns - 1))
        if sheet.layout.cells and any(kind_of(cell) == "text" for cell in sheet.layout.cells):
            block = _without_row(block, sheet.layout.cells)
        if (
            block[0].type == pa.string()
            and pc.any(part := pc.is_in(block[0], pa.array(SUBTOTALS))).as_py()
        ):
            block = block.filter(pc.invert(part))
            sheet.notes.append("Rows of subtotals were left out.")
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
        return _ends_in_sums(block)
    signed = len(filled) < len(columns) and all(REMARK.match(column[-1]) for column in filled)
    alone = (len(filled) == 1 and len(columns) > 1) or signed
    misplaced = kind_of(earlier[0]) in ("number", "measure", "date")
    summary = TOTAL.fullmatch(label) or (STATISTIC.fullmatch(label) and (misplaced or size > 20))
    if summary or (alone and (misplaced or REMARK.match(label))):
        return bool(pc.sum(pc.equal(_text(block[columns.index(filled[0])]), label)).as_py() < 3)
    return _ends_in_sums(block)


def _ends_in_sums(block: pa.Table) -> bool:
    """Whether the last row's last cell is the sum of those above it, and far larger than any."""
    cells = next(c for c in reversed(block.columns[:-1]) if _text(c[-1:])[0].as_py())
    try:
        values = cells.drop_null().cast(pa.float64()).to_numpy()
    except pa.ArrowException:
        return False
    above, last = values[:-1], values[-1]
    return bool(
        len(above) > 4 and abs(last) > 3 * abs(above).max() and np.isclose(above.sum(), last)
    )
