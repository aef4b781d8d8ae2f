"""Workbooks: xlsx, xls and ods."""

import re
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import iterparse

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tercel.errors import TercelError, unknown
from tercel.tables.cells import kind_of
from tercel.tables.delimited import find_decimal
from tercel.tables.layout import HEAD_ROWS, Options, Sheet, as_block, find_layout
from tercel.tables.limits import check_unpacked, check_width

CELL_BYTES = 32  # what the reader spends on each cell of a sheet's rectangle, filled or not


def read_workbook(path: Path, options: Options) -> Sheet:
    ods = False
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            ods = "content.xml" in archive.namelist()
            _check_archive(archive)
    with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        page, notes = _choose_sheet(book, options.sheet, merges=not ods)
        check_width(page.width)
        top, left = page.start or (0, 0)
        rows = page.to_python()
    head = [_texts(row) for row in [[]] * top + rows[: HEAD_ROWS + (options.header or 0)]]
    layout = find_layout(head, options)
    for (first, column), (last, _) in [] if ods else page.merged_cell_ranges:
        if first >= layout.start and 0 <= column - left < page.width:  # one value for several rows
            for row in rows[first - top : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    data = rows[layout.start - top :]
    decimal = options.decimal or find_decimal(head[layout.start :], ",", notes)
    blocks = [as_block(map(_column, zip(*data, strict=True)), layout.start + 1)] if data else []
    return Sheet(f"sheet {page.name!r}", layout, blocks, decimal, notes, left + 1)


def _check_archive(archive: zipfile.ZipFile) -> None:
    """Refuse too many bytes, and a small file whose cells lie so far apart as to fill memory."""
    check_unpacked(sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        with archive.open(member) as stream:
            extents = _ods_extents if member.filename == "content.xml" else _xlsx_extents
            for width, height in extents(stream):
                check_width(width)
                check_unpacked(CELL_BYTES * width * height)


def _xlsx_extents(stream: IO[bytes]) -> Iterator[tuple[int, int]]:
    """How far the filled cells reach so far. Up to column Z, no sheet is too large."""
    width, height, tail = 0, 0, b""
    while chunk := stream.read(1 << 22):
        text, tail = tail + chunk, chunk[-200:]
        for letters in set(re.findall(rb' r="([A-Z]{2,})\d+"[^>/]*>', text)):
            places = enumerate(reversed(letters[:4]))
            width = max(width, sum((code - 64) * 26**i for i, code in places))
        if width:
            rows = set(re.findall(rb' r="[A-Z]+(\d{1,10})"[^>/]*>', text))
            height = max([height, *map(int, rows)])
        yield width, height


def _ods_extents(stream: IO[bytes]) -> Iterator[tuple[int, int]]:
    """The same for ods, where one cell or row may stand for any number of repeats."""
    width = row = column = 0
    for event, element in iterparse(stream, ("start", "end")):
        tag = element.tag.rpartition("}")[2]
        about = {key.rpartition("}")[2]: value for key, value in element.items()}
        if event == "end":
            element.clear()
        elif tag == "table":
            width = row = 0
        elif tag == "table-row":
            row, column = row + int(about.get("number-rows-repeated", 1)), 0
        elif tag.endswith("table-cell"):
            column += int(about.get("number-columns-repeated", 1))
            if "value-type" in about:
                width = max(width, column)
                yield width, row


def _choose_sheet(
    book: CalamineWorkbook, wanted: str | int | None, merges: bool
) -> tuple[Any, list[str]]:
    names, load = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=merges)
    if wanted is not None:
        known = {str(i): name for i, name in enumerate(names, 1)}
        known |= {name.strip().casefold(): name for name in names}
        if (name := known.get(str(wanted).strip().casefold())) is None:
            raise unknown("sheet", wanted, names)
        return load(name), []
    sizes = {}
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
            page = load(about.name)
            cells = (cell for row in page.to_python(nrows=HEAD_ROWS) for cell in _texts(row[:50]))
            numeric = any(kind_of(cell) in ("number", "measure") for cell in cells)
            if page.height:
                sizes[about.name] = page.height * page.width * (1 if numeric else 1e-9)
    if not sizes:
        raise TercelError("The workbook has no visible sheet with data. Name one with --sheet.")
    name = next(name for name, size in sizes.items() if 10 * size >= max(sizes.values()))
    others = ", ".join(repr(other) for other in sizes if other != name)
    notes = [f"Other sheets were not read: {others}. Choose one with --sheet."] if others else []
    return page if page.name == name else load(name), notes


def _texts(cells: Any) -> list[str]:
    return [cell.strip() if isinstance(cell, str) else _text(cell) for cell in cells]


def _text(value: object) -> str:
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, float):  # 1.2340, which no one takes for thousands
        text = str(value).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    return str(value)


def _column(cells: tuple[Any, ...]) -> pa.Array:
    if all(type(cell) is float or cell == "" for cell in cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    return pa.array([text or None for text in _texts(cells)], pa.string())
