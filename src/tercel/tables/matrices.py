"""Formats that hold typed arrays: Parquet and MATLAB's .mat."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tercel.errors import TercelError, unknown
from tercel.tables.layout import Layout, Options, Sheet, as_block
from tercel.tables.limits import BLOCK_CELLS, check_unpacked, check_width

NUMERIC = re.compile(r"double|single|logical|u?int\d+")
OUTPUT = re.compile(r"(?i)(y|t|out|outputs?|labels?|response)(_?(train|test|data))?|.*targets?")


def read_parquet(path: Path, rows: int | None) -> Sheet:
    about = pq.read_metadata(path)
    check_width(about.num_columns)
    if not rows:
        check_unpacked(8 * about.num_rows * about.num_columns)
        check_unpacked(sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)))
    names = [  # without the row numbers that pandas saves
        field.name
        for field in about.schema.to_arrow_schema()
        if not (field.name.startswith("__index_level_") and pa.types.is_integer(field.type))
    ]

    def blocks() -> Iterator[pa.Table]:
        row, size = 1, min(rows or BLOCK_CELLS, BLOCK_CELLS // len(names))
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            for batch in file.iter_batches(size, columns=list(dict.fromkeys(names))):
                yield as_block(map(_plain, batch.columns), row)
                row += len(batch)

    return Sheet("Parquet", Layout(names), blocks() if names else [])


def _plain(cells: pa.Array) -> pa.Array:
    """Numbers, timestamps or text."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _plain(cells.dictionary_decode())
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return cells.cast(pa.float64())
    if pa.types.is_date(kind):
        return cells.cast(pa.timestamp("us"))
    if pa.types.is_duration(kind):
        return pa.array(cells.to_pandas().dt.total_seconds())
    if pa.types.is_integer(kind) or pa.types.is_timestamp(kind):
        return cells
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return cells.cast(pa.string())
    return pa.array([None if cell is None else str(cell) for cell in cells.tolist()], pa.string())


def read_mat(path: Path, options: Options) -> Sheet:
    from scipy.io import loadmat, whosmat

    try:
        found = whosmat(path)
    except Exception:  # version 7.3, an object such as a table, or damage: SciPy has many errors
        found = []
    shapes = {
        name: shape
        for name, shape, kind in found
        if NUMERIC.fullmatch(kind) and len(shape) == 2 and math.prod(shape) > 1 and name[0] != "_"
    }
    if not shapes:
        raise TercelError(
            f"{path.name} has no plain numeric matrix that Tercel can read. In MATLAB, save "
            "matrices with save(file, '-v7'), or a table with writetable."
        )
    names, size = _choose_variables(shapes, options.sheet)
    if (like := options.like) and len(names) == 1 and not like.names_for(min(shapes[names[0]])):
        size = min(shapes[names[0]])  # fewer samples than inputs
    cells = sum(math.prod(shapes[name]) for name in names)
    check_width(cells // size)
    check_unpacked(8 * cells)
    arrays = loadmat(path, variable_names=names)
    columns, labels, notes = [], [], []
    for name in names:
        matrix = arrays[name]
        if np.iscomplexobj(matrix):
            raise TercelError(f"Variable {name!r} is complex. Save its real part or its modulus.")
        if len(matrix) != size:
            notes.append(f"Variable {name!r} was read with a sample in each column.")
        own = matrix.T if len(matrix) == size else matrix
        columns += [pa.array(column.astype(float), from_pandas=True) for column in own]
        labels += [name] if len(own) == 1 else [f"{name}{i + 1}" for i in range(len(own))]
    if others := ", ".join(repr(name) for name in shapes if name not in names):
        notes.append(f"Other variables were not read: {others}. Choose with --sheet A,B.")
    named = len(names) > 1 and (not like or {*like.names} <= {*labels})
    layout = Layout(labels) if named else Layout([""] * len(labels), header=0)
    what = f"MATLAB variable{'s' * (len(names) > 1)} {', '.join(map(repr, names))}"
    return Sheet(what, layout, [as_block(columns, 1)], notes=notes)


def _choose_variables(
    shapes: dict[str, tuple[int, ...]], wanted: str | int | None
) -> tuple[list[str], int]:
    """The variables that make the table, the output last, and the number of samples."""
    names = [name.strip() for name in str(wanted).split(",")] if wanted else list(shapes)
    for name in names:
        if name not in shapes:
            raise unknown("variable", name, shapes)
    main = max(names, key=lambda name: math.prod(shapes[name]))
    narrow = [name for name in names if name != main and (wanted or min(shapes[name]) <= 5)]
    sizes = {size for name in narrow for size in shapes[name] if size in shapes[main]}
    sizes = {size for size in sizes if size >= min(10, max(shapes[main]))} or {max(shapes[main])}
    fitting = [name for name in names if max(sizes) in shapes[name]]
    twins = sum(shapes[name] == shapes[main] for name in names) > 1 and min(shapes[main]) > 1
    if (len(sizes) > 1 or twins) if not wanted else fitting != names:
        listed = ", ".join(f"{name} ({shapes[name][0]}×{shapes[name][1]})" for name in names)
        raise TercelError(
            f"It is not clear how these variables make one table: {listed}. Name the inputs and "
            "then the output, with the same number of samples, as in --sheet X,y."
        )
    if not wanted:
        fitting.sort(key=lambda name: (-math.prod(shapes[name]), bool(OUTPUT.fullmatch(name))))
    return fitting, max(sizes)
