"""Spellings met in exported files, and new files read as the training table was."""

import numpy as np
import pandas as pd
import pytest

import tercel


def read(tmp_path, text, **options):
    (path := tmp_path / "table.csv").write_text(text, encoding="utf-8")
    return tercel.read_table(path, **options)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5D+02", "2.5D-01", "3.0D+00"], [150, 0.25, 3]),
        (["1.5±0.1", "2.5 ± 0.2", "3.5±0.1"], [1.5, 2.5, 3.5]),
        (["1.5", "-1.#IND", "#NV", "***", "k.A.", "2.5"], [1.5, *[np.nan] * 4, 2.5]),
    ],
)
def test_numbers_as_programs_write_them(tmp_path, cells, values):
    frame = read(tmp_path, "a,b\n" + "".join(f"{cell},7\n" for cell in cells))
    np.testing.assert_array_equal(frame["a"], values)


def test_semicolons_that_excel_adds_to_each_line(tmp_path):
    frame = read(tmp_path, "a,b;;\n1.5,2;;\n3.5,4;;\n5.5,6;;\n")
    assert frame.to_dict("list") == {"a": [1.5, 3.5, 5.5], "b": [2, 4, 6]}


def test_first_days_of_months_are_not_twelve_days_of_january(tmp_path):
    months = pd.date_range("2015-01-01", periods=24, freq="MS")
    frame = read(tmp_path, "when,y\n" + "".join(f"{m:%d/%m/%Y},{m.month}.5\n" for m in months))
    assert frame["when"].tolist() == months.tolist()


@pytest.mark.parametrize("spelling", ["{0.month}月{0.day}日", "{0:%d-%b}"])
def test_dates_without_a_year_order_the_rows_past_new_year(make_table, spelling):
    days = [spelling.format(day) for day in pd.date_range("2023-12-01", periods=60)]
    result = tercel.fit(make_table(60).assign(日期=days), target="y", method="linear")
    assert result.problem.test_frame["日期"].tolist() == days[48:]


def test_an_instruments_overflow_mark_is_a_gap(make_table):
    table = make_table(60)
    table.loc[[3, 9], "a"] = 9.9e37
    assert tercel.inspect(table).frame["a"].isna().sum() == 2


def test_an_id_in_the_last_column_is_not_the_target(make_table):
    assert tercel.inspect(make_table(60).assign(sample_id=np.arange(60))).target == "y"


def test_numbers_too_large_to_square_are_refused(make_table):
    table = make_table(30)
    with pytest.raises(tercel.TercelError, match=r"'a'.*another unit"):
        tercel.TercelRegressor("linear").fit(table[["a", "b"]] * 1e200, table.y)


@pytest.fixture(scope="module")
def trained(make_table, tmp_path_factory):
    table = make_table(60).round(3).rename(columns={"a": "400", "b": "410.5"})
    table.loc[5, "c"] = np.nan
    marked = table.astype({"c": object}).fillna("ND")
    model = tercel.fit(marked, method="linear", missing="ND").model
    model.save(path := tmp_path_factory.mktemp("model") / "m.tercel")
    return path, marked, model.predict(table)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("columns", [4, 5])
def test_new_files_match_by_numeric_names_or_by_place(trained, tmp_path, header, columns):
    model, table, expected = trained
    table.iloc[:, :columns].to_csv(tmp_path / "new.csv", index=False, header=header)
    tercel.predict(model, tmp_path / "new.csv", tmp_path / "out.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["prediction"], expected)


def test_a_file_without_a_header_needs_the_models_width(trained, tmp_path):
    trained[1].iloc[:, :2].to_csv(tmp_path / "new.csv", index=False, header=False)
    with pytest.raises(tercel.TercelError, match="2 columns and no header"):
        tercel.predict(trained[0], tmp_path / "new.csv", tmp_path / "out.csv")
