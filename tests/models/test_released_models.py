import json
import re
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import tercel
from tercel.archive import FORMAT
from tercel.parts import Part

FILES = sorted(Path(__file__).parent.glob("format-*/*.tercel"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_model_predicts_as_it_did(path, tmp_path):
    tercel.predict(path, path.with_name("rows.csv"), tmp_path / "now.csv")
    now, then = map(pd.read_csv, (tmp_path / "now.csv", path.with_suffix(".csv")))
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-4, atol=1e-4)


def test_the_files_hold_every_part_of_this_format():
    tags = set()
    for path in FILES:
        with zipfile.ZipFile(path) as archive:
            document = archive.read("model.json").decode()
        if json.loads(document)["format"] == FORMAT:
            tags.update(re.findall(r'"part": "(.*?)"', document))
    assert tags == set(Part.by_tag)
