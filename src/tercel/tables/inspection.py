"""What each column of a table is for."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from tercel.arrays import Bools, Floats, Ints
from tercel.errors import unknown
from tercel.findings import Finding


def find_column(frame: pd.DataFrame, name: str | int) -> str:
    if name in frame.columns:
        return str(name)
    if str(name).isdigit() and 0 < int(name) <= frame.shape[1]:
        return str(frame.columns[int(name) - 1])
    raise unknown("column", name, frame.columns)


def outlier_rows(frame: pd.DataFrame, rule: str) -> Bools:
    x = frame.select_dtypes("number")
    low, high = x.quantile(0.25), x.quantile(0.75)
    if rule == "iqr":
        return ((x - (low + high) / 2).abs() > 2 * (high - low)).any(axis=1).to_numpy()
    return ((x - x.mean()).abs() > 3 * x.std()).any(axis=1).to_numpy()


@dataclass(frozen=True, eq=False)
class Inspection:
    frame: pd.DataFrame
    target: str
    inputs: list[str]
    time: str | None
    group: str | None
    times: Floats | None
    roles: dict[str, str]
    missing_codes: dict[str, tuple[float, ...]]
    findings: list[Finding]

    def screened(self, rows: Ints | None = None) -> Self:
        return self

    def apply(self, other: pd.DataFrame) -> "Inspection":
        return inspect_table(other, target=self.target, time=self.time, group=self.group)

    def to_dict(self) -> dict[str, Any]:
        columns = [
            {"name": name, "role": role, "missing": int(self.frame[name].isna().sum())}
            for name, role in self.roles.items()
        ]
        target = {"name": self.target, "mean": float(self.frame[self.target].mean())}
        source = self.frame.attrs.get("source")
        return {
            "rows": len(self.frame),
            "columns": columns,
            "target": target,
            "findings": [],
            "source": source,
        }


def inspect_table(
    frame: pd.DataFrame,
    *,
    target: str | int | None = None,
    time: str | int | None = None,
    group: str | int | None = None,
    drop: Iterable[str | int] = (),
    keep: Iterable[str | int] = (),
    missing: Iterable[float | str] = (),
) -> Inspection:
    target = find_column(frame, target or frame.select_dtypes("number").columns[-1])
    time, group = (find_column(frame, name) if name else None for name in (time, group))
    roles = dict.fromkeys(frame.columns, "input") | {find_column(frame, n): "ignored" for n in drop}
    roles |= {name: role for name, role in ((time, "time"), (group, "group")) if name}
    roles[target] = "target"
    frame = frame[frame[target].notna()]
    times = pd.to_datetime(frame[time]).astype("datetime64[s]").to_numpy(float) if time else None
    inputs = [name for name, role in roles.items() if role == "input"]
    return Inspection(frame, target, inputs, time, group, times, roles, {}, [])
