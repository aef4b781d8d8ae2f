import json
import runpy
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tercel.cli import main
from tercel.report.typeset import Table, latex, markdown

TARGET = "=产量<script>$x_1$|5%"
EXAMPLES = Path(__file__).parents[2] / "examples"


def command(capsys, *words):
    with pytest.raises(SystemExit) as exit:
        main([*map(str, words), "--jobs", "1"])
    assert exit.value.code == 0
    return capsys.readouterr().out


def test_compare_writes_tables_and_a_page(tmp_path, capsys, page):
    x = np.random.default_rng(0).uniform(-1, 1, (80, 3))
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], TARGET: 5 + x[:, 0] ** 2 + x[:, 2] / 9})
    table.to_csv(tmp_path / "t.csv", index=False)
    out, budget = tmp_path / "out", ["--repeats", 3, "--evaluations", 8, "--no-refine"]
    words = ["compare", tmp_path / "t.csv", "--methods", "pso-kelm,linear", *budget, "-o", out]

    answer = json.loads(command(capsys, *words, "--json"))
    first = answer["methods"][0]
    assert first["evaluations"] == 8 and set(first["test"]) == {"rmse", "mae", "mape", "r2"}
    assert answer["methods"] == json.loads((out / "result.json").read_bytes())["methods"]

    book = openpyxl.load_workbook(out / "comparison.xlsx")
    assert book["Summary"]["C2"].value == pytest.approx(first["test"]["rmse"])
    assert TARGET in book["Notes"]["A2"].value
    assert r"=产量\textless{}script" in (out / "comparison.tex").read_text(encoding="utf-8")
    assert r"&lt;script&gt;\$x\_1\$\|5%" in (out / "comparison.md").read_text(encoding="utf-8")
    assert len(list((out / "figures").iterdir())) == 4

    page.goto((out / "report.html").as_uri())
    assert page.inner_text("h1").endswith(TARGET) and page.locator("img").count() == 2
    assert not page.errors and not [url for url in page.requests if url.startswith("http")]

    printed = command(capsys, *words, "--methods", "kelm", "--repeats", 1, "--overwrite")
    assert "No difference can be tested" in printed and "random-kelm" in printed


def test_benchmark_writes_curves_and_tables(tmp_path, capsys):
    chosen = ["--optimizers", "iao,pso", "--functions", "F1,Schwefel 2.22", "--iterations", 60]
    printed = command(capsys, "benchmark", *chosen, "--runs", 2, "-o", tmp_path)
    assert "more than 10 times for iao." in printed
    summary = pd.read_excel(tmp_path / "benchmark.xlsx", sheet_name="Summary", engine="openpyxl")
    median = summary.query("function == 'F2' and optimum == 'moved'").set_index("optimizer")[
        "median"
    ]
    row = f"| F2 Schwefel 2.22 | {median['iao']:.1e} | {median['pso']:.1e} |"
    assert row in (tmp_path / "benchmark.md").read_text(encoding="utf-8")
    assert {path.stem for path in (tmp_path / "figures").iterdir()} == {"published", "moved"}


def test_users_text_stays_text():
    table = Table("a\n\n# b", ["x", "R²"], [["[\\input{f}] & ~^", "1 ± 2"]])
    assert markdown(table).splitlines()[0] == r"## a \# b"
    assert markdown(table).splitlines()[-1] == r"| \[\\input{f}\] &amp; \~^ | 1 ± 2 |"
    assert (
        r"{[}\textbackslash{}input\{f\}{]} \& \textasciitilde{}\textasciicircum{} & 1 $\pm$ 2 \\"
    ) in latex(table).splitlines()


@pytest.mark.parametrize(
    ("script", "options", "row"),
    [
        ("ao_kelm.py", [], "| `grid-kelm` |"),
        ("aga_rfr.py", [], "| a |"),
        ("iao_hkelm.py", ["--runs", "0", "--fitness", "training"], "Tuned on the training error"),
    ],
)
def test_the_examples_print_their_tables(script, options, row, tmp_path, capsys, monkeypatch):
    x = np.random.default_rng(0).random((140 if options else 30, 3))
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "AQI": 1 + x[:, 0] ** 2 + x[:, 2] / 3})
    table.to_csv(tmp_path / "t.csv", index=False)
    small = [str(tmp_path / "t.csv"), "--repeats", "1", "--iterations", "0"]
    monkeypatch.setattr(sys, "argv", [script, *small, *options])
    runpy.run_path(str(EXAMPLES / script))
    printed = capsys.readouterr().out
    assert row in printed and "| `auto` |" in printed
