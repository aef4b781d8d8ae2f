import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tercel.errors import TercelError
from tercel.tables import read_table, write_table

SUFFIXES = [".csv", ".tsv", ".xlsx", ".parquet"]
RISKY = ["=1+1", "+A1", "-A1", "@SUM(1)", "{=1+1}", "<r><t>x</t></r>", "http://a.invalid"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(
    rows=st.lists(
        st.tuples(
            st.text('温ab,;"\n=é', max_size=5).map("x{}y".format),
            st.floats(-1e12, 1e12).map(lambda value: float(f"{value:.15g}")),
            st.integers(-(10**6), 10**6),
        ),
        min_size=1,
        max_size=12,
    )
)
def test_what_is_written_is_read_back(tmp_path_factory, suffix, rows):
    frame = pd.DataFrame(rows, columns=["名称", "x", "n"])
    write_table(path := tmp_path_factory.getbasetemp() / f"round{suffix}", frame)
    assert read_table(path).to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_stream_whose_types_change(tmp_path, suffix):
    day = pd.Timestamp("2024-01-31")
    first = {"id": ["007"], "n": [1], "note": [np.nan], "long": [10**17 + 1], "day": [day]}
    second = first | {"id": [12], "n": [2.5], "note": ["=1+1"], "day": [day.replace(hour=8)]}
    write_table(path := tmp_path / f"out{suffix}", map(pd.DataFrame, (first, second)))
    read = read_table(path).fillna("")
    assert read.astype({"long": str}).to_numpy().tolist() == [
        ["007", 1, "", str(10**17 + 1), day],
        ["12", 2.5, "=1+1", str(10**17 + 1), day.replace(hour=8)],
    ]


def test_text_stays_text_in_a_workbook(tmp_path):
    frame = pd.DataFrame({"=2+2": RISKY, "温度": -1.5})
    write_table(path := tmp_path / "out.xlsx", {"a/b": frame, "second": frame[:0]})
    book = openpyxl.load_workbook(path)
    assert book.sheetnames == ["a_b", "second"]
    cells = [(cell.value, cell.data_type, cell.hyperlink) for cell in book["a_b"]["A"]]
    assert cells == [(text, "s", None) for text in ["=2+2", *RISKY]]
    assert book["a_b"]["B2"].value == -1.5


def test_text_stays_text_in_csv(tmp_path):
    frame = pd.DataFrame({"=2+2": [*RISKY[:4], "-5"], "温度": -1.5})
    write_table(path := tmp_path / "out.csv", frame)
    text = path.read_bytes().decode()
    assert text.startswith("\ufeff")
    words, numbers = zip(*csv.reader(text[1:].splitlines()), strict=True)
    assert words == ("'=2+2", "'=1+1", "'+A1", "'-A1", "'@SUM(1)", "-5")
    assert numbers[:2] == ("温度", "-1.5")
    assert read_table(path).to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failure_leaves_the_old_file(tmp_path, suffix):
    def blocks():
        yield pd.DataFrame({"a": [1]})
        raise TercelError("a bad row")

    (path := tmp_path / f"out{suffix}").write_bytes(b"old")
    with pytest.raises(TercelError, match="a bad row"):
        write_table(path, blocks())
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("name", ["out.xls", "absent/out.csv"])
def test_a_place_that_cannot_be_written(tmp_path, name):
    with pytest.raises(TercelError, match="Cannot write"):
        write_table(tmp_path / name, pd.DataFrame({"a": [1]}))
