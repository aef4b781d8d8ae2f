"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, command, concrete):
    concrete[:320].to_csv("data.csv", index=False)
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=250)
    air = pd.DataFrame({"date": days, "wind": rng.random(250).round(2)})
    air.assign(AQI=(90 - 40 * air.wind + rng.normal(0, 9, 250)).round()).to_csv(
        "air.csv", index=False
    )
    names = {}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
            continue
        for line in text.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            code, _, notes = command(*arguments)
            assert (program, code) == ("tercel", 0), notes


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
