"""Delimited text and ARFF, a block of lines at a time."""

import gzip
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any

import chardet

from tercel.errors import TercelError, TooLargeError
from tercel.tables.cells import decimal_mark, kind_of
from tercel.tables.layout import HEAD_ROWS, Layout, Options, Sheet, find_layout, used_width
from tercel.tables.limits import MOST_LINE, check_unpacked, check_width
from tercel.tables.splitting import Dialect, split_blocks, split_file

SEPARATORS = {
    "\t": "tab",
    ";": "semicolon",
    "|": "bar",
    ",": "comma",
    "，": "full-width comma",
    " ": "space",
}
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")
SPACED = re.compile(r"\d +[-+]?\d")
JOINT = re.compile(rf"\d *[,;\t|，]|[,;\t|，] *-?\d|{SPACED.pattern}")  # left by a wrong separator
ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))""")


def read_delimited(path: Path, rows: int | None, options: Options) -> Sheet:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as stream:
        start = stream.read(200_000)
        if opener is gzip.open and not rows:
            _check_gzip(path)
    encoding = options.encoding or chardet.detect(start, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise TercelError(f"{path.name} is not a table that Tercel knows. Save it as CSV or xlsx.")
    encoding = encoding.lower()
    lines = _lines(opener, path, encoding)
    first = list(islice(lines, HEAD_ROWS + (options.header or 0)))
    lines = chain(first, lines)
    opening = "".join(first).lstrip()[:20].lower()
    if opening.startswith(("<html", "<!doctype", "<?xml", "<table", '{"', "[{", "{\n", "[\n")):
        raise TercelError(f"{path.name} holds HTML, XML or JSON. Save the table as CSV or xlsx.")
    if path.suffix.lower() == ".arff" or opening.startswith("@relation"):
        return _read_arff(lines, rows)

    mark = _named_separator(options.separator) if options.separator else _find_separator(first)
    dialect = _dialect(mark, first)
    lines, ahead = tee(dialect.tidy(lines))
    head, ends = [], [0]
    for row in islice(reader := dialect.reader(ahead), len(first)):
        check_width(len(row))
        head.append([cell.strip() for cell in row])
        ends.append(reader.line_num)
    if dialect.separator == " ":
        head = [_with_units_joined(row) for row in head]
    layout = find_layout(head, options)
    notes = _fit_width(layout, head, dialect)
    data = head[layout.start :]
    decimal = options.decimal or find_decimal(data, dialect.separator, notes)
    skip = ends[layout.start]
    whole = None if rows else split_file(path, skip, dialect, layout, data, decimal, encoding)
    blocks = whole or split_blocks(islice(lines, skip, None), dialect, layout, rows, notes)
    name = SEPARATORS.get(dialect.separator, repr(dialect.separator))
    what = f"{name}-separated text in {encoding.removesuffix('-sig').upper()}"
    return Sheet(what + " with decimal commas" * (decimal == ","), layout, blocks, decimal, notes)


def _check_gzip(path: Path) -> None:
    with path.open("rb") as packed, gzip.open(path) as stream:
        packed.seek(-4, 2)
        check_unpacked(int.from_bytes(packed.read(), "little"))
        while stream.read(1 << 24):  # the size that the file states wraps at 4 GB
            check_unpacked(stream.tell())


def _lines(opener: Any, path: Path, encoding: str) -> Iterator[str]:
    try:
        with opener(path, "rt", encoding=encoding) as stream:
            rest = ""
            for text in iter(partial(stream.read, MOST_LINE), ""):
                text = text.replace("\0", "").replace("\x1a", "").replace("\ufeff", "")
                *lines, rest = (rest + text).split("\n")
                if len(lines[0] if lines else rest) > MOST_LINE:
                    raise TooLargeError(
                        f"A line is longer than the limit of {MOST_LINE:,} characters. "
                        "Put one sample in each row, or save fewer columns."
                    )
                yield from (line + "\n" for line in lines)
            yield rest + "\n"
    except (UnicodeError, LookupError) as error:
        raise TercelError(
            f"{path.name} cannot be read as {encoding}. Name its encoding with --encoding, "
            "such as gbk, or save it as UTF-8."
        ) from error


def _named_separator(name: str) -> str:
    mark = ({word: mark for mark, word in SEPARATORS.items()} | {"\\t": "\t"}).get(name, name)
    if len(mark) != 1 or mark in '"\r\n':
        words = ", ".join(SEPARATORS.values())
        raise TercelError(f"--separator takes one character, or one of: {words}.")
    return mark


def _dialect(mark: str, lines: list[str]) -> Dialect:
    """Where Excel splits at semicolons, it saves a file of commas with ";;" after each line."""
    return Dialect(mark, padded=mark != ";" and all(line[-2:-1] in ";" for line in lines))


def _find_separator(lines: list[str]) -> str:
    """Of the marks that split most lines, the one that leaves the fewest numbers joined."""
    some = [line[:2000] for line in lines if line.strip(" \t\n;,")][-40:]
    faults: dict[str, tuple[int, int]] = {}
    for mark in SEPARATORS:
        if mark == " " and faults and not any(map(SPACED.search, some[len(some) // 2 :])):
            break
        dialect = _dialect(mark, lines)
        rows = list(dialect.reader(dialect.tidy(iter(some))))
        lower = rows[len(rows) // 2 :]
        if 2 * sum(len(row) > 1 for row in lower) >= max(1, len(lower)):
            words = [cell for row in lower for cell in row if kind_of(cell.strip()) == "text"]
            joints = sum(len(JOINT.findall(word)) for word in words)
            faults[mark] = joints, len(rows) - max(Counter(map(len, rows)).values())
    return min(faults, key=lambda mark: faults[mark], default=",")


def _with_units_joined(row: list[str]) -> list[str]:
    """Where spaces separate the columns, "T (K)" is still one name."""
    if not row or row[0].startswith(("(", "[")):
        return row
    return re.sub(r"\0(?=[(\[])", " ", "\0".join(row)).split("\0")


def _fit_width(layout: Layout, head: list[list[str]], dialect: Dialect) -> list[str]:
    """Give the layout as many columns as its header or most of its rows have."""
    data = [row for row in head[layout.start :] if any(row)]
    counts = Counter(map(len, data))
    usual = max(counts, key=lambda size: (counts[size], size), default=0)
    named = len(head[layout.header - 1]) if layout.header else usual
    layout.names = layout.names[: max(named, usual)]
    if dialect.separator == "\t" and layout.header and data:
        names, cells = (
            [i for i, cell in enumerate(row) if cell] for row in (layout.cells, data[0])
        )
        if len(names) == len(cells) and names[-1] != cells[-1] and named != usual:
            raise TercelError(
                "Runs of tabs put names and cells out of step. Give --separator space."
            )
    if 1 < named == usual - 1 and any(used_width(row) == usual for row in data):
        if len({row[0] for row in data}) < len(data) and kind_of(data[0][0]) != "date":
            raise TercelError(
                f"Row {layout.header} has {named} names, but the rows below have {usual} cells. "
                "Add the missing name, or check --separator."
            )
        layout.names, layout.aliases = ["", *layout.names[:-1]], {}
        return ["The header lacks one name, so the first column was taken for row labels."]
    if dialect.separator == " " and data and named != usual:
        raise TercelError(
            f"Split at spaces, row {layout.header} has {named} names, but the rows below have "
            f"{usual} cells. Put quotes around names that hold spaces, or give --separator."
        )
    return []


def find_decimal(rows: list[list[str]], separator: str, notes: list[str]) -> str:
    mark, doubtful = decimal_mark(cell for row in rows for cell in row[:100])
    for cell in [] if mark else doubtful:
        if separator == ";" or ("," in cell and separator != ","):
            raise TercelError(
                f"The number {cell} may have a decimal mark or a thousands mark, and no other "
                "number tells which. Give --decimal point or --decimal comma."
            )
        if "," in cell:
            notes.append(f"The comma in {cell} was read as a thousands mark (see --decimal).")
            break
    return mark or "."


def _read_arff(lines: Iterator[str], rows: int | None) -> Sheet:
    layout = Layout([])
    for line in lines:
        layout.start += 1
        if match := ATTRIBUTE.match(line):
            layout.names.append("".join(match.groups("")))
            check_width(len(layout.names))
        elif line.strip().lower() == "@data":
            break
    if not layout.names:
        raise TercelError("The ARFF file has no @attribute lines. Save it as CSV.")

    def plain(line: str) -> str:
        if line.startswith("{"):
            raise TercelError("The ARFF file is sparse. Save it as dense ARFF or as CSV.")
        line = re.sub(r'(^|,)\s*"([^"\']*)"', r"\1'\2'", line.strip())
        return "\n" if line.startswith("%") else re.sub(r"(?<![^,])\s*\?(?![^,])", "", line) + "\n"

    notes: list[str] = []
    blocks = split_blocks(map(plain, lines), Dialect(",", "'", "\\"), layout, rows, notes)
    return Sheet("ARFF", layout, blocks, notes=notes)
