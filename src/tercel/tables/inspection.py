"""What each column of a table is for, and what the user should know about it."""

from collections.abc import Iterable, Set
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from tercel.arrays import Floats, Ints
from tercel.errors import TercelError
from tercel.findings import Finding
from tercel.schema import Schema, folded
from tercel.tables.cells import Reading, complaint, kind_of
from tercel.tables.cleaning import count_gaps, named, split_marks, typed, without_codes
from tercel.tables.leaks import bins_target, find_leaks
from tercel.tables.names import find_column, listed
from tercel.tables.outliers import RULES, floats, missing_codes, numbers, outlier_rows
from tercel.tables.roles import ID, UNNAMED, uselessness
from tercel.tables.timeline import find_time, read_times

SCREENED_ROWS = 5_000
KEEP = "It is ignored; --keep would use it."
GROUP = " Rows share its values: to test on new ones only, name it with --group."


@dataclass(frozen=True, eq=False)
class Inspection:
    whole: pd.DataFrame = field(repr=False)  # every row, with NaN for the missing codes
    target: str
    time: str | None
    group: str | None
    roles: dict[str, str]  # input, target, time, group or ignored
    missing_codes: dict[str, tuple[float, ...]]
    findings: list[Finding]
    kept: frozenset[str]
    gap_words: tuple[str, ...]
    unlabelled: bool
    frame: pd.DataFrame = field(init=False, repr=False)  # the rows that have a target
    times: Floats | None = field(init=False, repr=False)  # of those rows; NaN where unknown
    dated: bool = field(init=False)  # whether the times are seconds since 1970

    def __post_init__(self) -> None:
        rows = self.whole[self.target].notna().to_numpy()
        if not rows.any():
            raise TercelError(f"The target {self.target!r} is empty. Name another with --target.")
        rows = rows | self.unlabelled
        times, dated, _ = read_times(self.whole, self.time) if self.time else (None, False, None)
        object.__setattr__(self, "frame", self.whole if rows.all() else self.whole[rows])
        object.__setattr__(self, "times", None if times is None else times[rows])
        object.__setattr__(self, "dated", dated)

    @property
    def inputs(self) -> list[str]:
        return [name for name, role in self.roles.items() if role == "input"]

    def schema(self, rows: pd.DataFrame) -> Schema:
        """Learned from some rows of this table, with all that reading another like it takes."""
        learned = Schema.learn(rows, self.missing_codes)
        return replace(learned, table=(*self.roles,), target=self.target, gap_words=self.gap_words)

    def screened(self, rows: Ints | None = None) -> Self:
        """With the decisions that look at the target, made from these positions of `frame`."""
        y = floats(self.frame[self.target])
        rows = np.arange(len(y)) if rows is None else np.sort(rows)
        rows = rows[~np.isnan(y[rows])]
        if len(rows) > SCREENED_ROWS:
            rows = np.random.default_rng(0).choice(rows, SCREENED_ROWS, replace=False)
        inputs, y = self.frame.iloc[rows][self.inputs], y[rows]
        numeric = inputs.select_dtypes("number")
        text = [name for name in inputs if name not in numeric and name not in self.kept]
        grades = [name for name in text if bins_target(inputs[name], y)]
        findings = [finding for finding in self.findings if finding.kind != "leak"]
        for name in grades:
            message = f"{name!r} only names ranges of {self.target!r}. {KEEP}"
            findings.append(Finding("grade", (name,), message))
        findings += find_leaks(numeric, y, self.target)
        return replace(self, roles=self.roles | dict.fromkeys(grades, "ignored"), findings=findings)

    def apply(self, other: pd.DataFrame) -> Self:
        """The same roles and codes for another table, such as a separate test file."""
        other = named(other)
        spellings = {folded(name): name for name in self.roles if name not in other}
        other = other.rename(
            columns=lambda n: n if n in self.roles else spellings.get(folded(n), n)
        )
        needed = [self.target, *self.inputs]
        if absent := [repr(name) for name in needed if name not in other]:
            raise TercelError(f"The second table lacks {listed(absent)}. Give it the same columns.")
        text = self.whole.select_dtypes(exclude=["number", "datetime", "datetimetz"]).columns
        whole, faults = typed(other, self.gap_words, text)
        _refuse_faults(whole, faults, needed, self.target)
        _require_numbers(whole, self.target)
        trusted = {*whole} - ({self.target} - self.kept)  # inputs get no more help than in use
        whole, _, findings = _mark_gaps(without_codes(whole, self.missing_codes), (), trusted)
        time, group = (
            n if n in whole and n not in faults else None for n in (self.time, self.group)
        )
        roles = {name: self.roles.get(name, "ignored") for name in [*self.inputs, *whole.columns]}
        findings += [] if self.unlabelled else _unlabelled_findings(whole, self.target)
        return replace(self, whole=whole, time=time, group=group, roles=roles, findings=findings)

    def to_dict(self) -> dict[str, Any]:
        source = self.whole.attrs.get("source")
        return {
            "rows": len(self.whole),
            "columns": [
                {"name": name, "role": self.roles[name], "missing": count_gaps(self.whole[name])}
                for name in self.whole.columns
            ],
            "target": {
                "name": self.target,
                "mean": float(np.nanmean(floats(self.frame[self.target]))),
            },
            "findings": [asdict(each) | {"columns": list(each.columns)} for each in self.findings],
            "source": source
            and {key: source.get(key) for key in ("description", "named", "notes")},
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
    unlabelled: bool = False,
) -> Inspection:
    """Give each column a role, without looking at how it relates to the target.

    missing: numbers or words that stand for a gap in any column.
    unlabelled: keep the rows that have no target.
    """
    if frame.empty:
        raise TercelError("The table is empty. Give one with rows of inputs and a target.")
    frame = named(frame)
    dropped, kept = (frozenset(find_column(frame, n) for n in names) for names in (drop, keep))
    target, time, group = (n if n is None else find_column(frame, n) for n in (target, time, group))
    given = [name for name in (target, time, group) if name is not None] + sorted(dropped)
    if twice := {name for name in given if given.count(name) > 1} | (dropped & kept):
        raise TercelError(f"Column {min(twice)!r} is named by two options. Give it one role.")
    given_codes, words = split_marks(missing)
    table, faults = typed(frame, words, [group] if group else [])
    free = [name for name in table.columns if name not in given]
    target = target or _last_numeric(table, free, faults)
    _refuse_faults(table, faults, [target, time], target)
    _require_numbers(table, target)
    free = [name for name in free if name != target]

    table, codes, findings = _mark_gaps(table, given_codes, kept | dropped | {group})
    roles = dict.fromkeys(table.columns, "ignored") | dict.fromkeys(free, "input")
    roles |= {target: "target"} | ({group: "group"} if group else {})
    if time is None:
        time = find_time(table, free)
        dates = [name for name in free if name in faults and faults[name].kind == "date"]
        _refuse_faults(table, faults, [] if time else dates, target)
    if time is not None:
        columns = tuple(name for name in (time, read_times(table, time)[2]) if name)
        roles |= {name: "time" for name in columns if name not in kept | dropped | {group}}
        message = f"The time of each row comes from {' and '.join(map(repr, columns))}."
        findings.append(Finding("time", columns, message))

    candidates = [name for name in free if roles[name] == "input"]
    for name in candidates:
        cells = table[name]
        if name in faults and name in kept and faults[name].strays:
            table[name] = cells.map(str, na_action="ignore").astype("category")
            del faults[name]
        elif name in faults:
            dated = faults[name].kind == "date"
            cells = pd.Series(pd.Timestamp(0)) if dated else pd.to_numeric(cells, errors="coerce")
        first, sole = name == table.columns[0], len(candidates) == 1
        if name not in kept and (reason := uselessness(name, cells, first, sole)):
            roles[name] = "ignored"
            shared = reason[0] == "id" and not group and cells.nunique() < 0.8 * cells.count()
            message = f"{name!r} {reason[1]}. {KEEP}" + GROUP * bool(shared)
            findings.append(Finding(reason[0], (name,), message))
        elif name not in faults:
            findings += _mixed_findings(name, cells)
    inputs = [name for name in candidates if roles[name] == "input"]
    _refuse_faults(table, faults, inputs, target)
    findings += [] if unlabelled else _unlabelled_findings(table, target)
    labelled = table.dropna(subset=target) if table[target].hasnans else table
    findings += _outlier_findings(labelled[[*inputs, target]])
    return Inspection(table, target, time, group, roles, codes, findings, kept, words, unlabelled)


def _last_numeric(table: pd.DataFrame, names: list[str], faults: dict[str, Reading]) -> str:
    for name in reversed(names):
        faulty = name in faults and faults[name].kind == "number"
        fewest = len(table) / 2 if UNNAMED.fullmatch(name) else min(5, len(table) // 10)
        filled = is_numeric_dtype(table[name]) and table[name].count() > fewest  # not a side note
        if (faulty or filled) and not ID.fullmatch(name):
            return name
    raise TercelError(
        "The table has no column of numbers to predict. Check --separator, --header and --sheet."
    )


def _require_numbers(table: pd.DataFrame, target: str) -> None:
    if not is_numeric_dtype(table[target]):
        cells = map(str, table[target].dropna())
        example = next((f", such as {cell!r}" for cell in cells if kind_of(cell) != "number"), "")
        raise TercelError(
            f"The target {target!r} holds more than numbers{example}, and Tercel predicts only "
            "numbers. Name another column with --target, or mark gaps with --missing."
        )


def _refuse_faults(
    table: pd.DataFrame, faults: dict[str, Reading], used: Iterable[Any], target: str
) -> None:
    places = table.attrs.get("source", {}).get("strays", {})
    for name in used:
        if name in faults:
            message = str(complaint(name, faults[name], places.get(name, {})))
            message += ", or name its text with --missing" if faults[name].strays else ""
            raise TercelError(message + ("." if name == target else ". Or --drop the column."))


def _mark_gaps(
    table: pd.DataFrame, given: tuple[float, ...], trusted: Set[str | None]
) -> tuple[pd.DataFrame, dict[str, tuple[float, ...]], list[Finding]]:
    """Turn the given codes into NaN, and those that are found outside the `trusted` columns."""
    numeric = [name for name in table.columns if is_numeric_dtype(table[name])]
    codes = dict.fromkeys(numeric, given) if given else {}
    rest = without_codes(table, codes)
    found = missing_codes({name: numbers(rest[name]) for name in numeric if name not in trusted})
    codes |= {name: given + own for name, own in found.items()}
    findings = []
    for code in sorted({code for own in codes.values() for code in own}):
        counts = {name: (table[name] == code).sum() for name in codes if code in codes[name]}
        if names := tuple(name for name, count in counts.items() if count):
            message = (
                f"{code:.7g} is taken for a gap in {sum(counts.values()):,} cells of "
                f"{listed(map(repr, names), 4)}."
            )
            message += "" if code in given else " Where it is a real value, --keep the column."
            findings.append(Finding("missing_code", names, message))
    return without_codes(rest, found), codes, findings


def _mixed_findings(name: str, cells: pd.Series) -> list[Finding]:
    if is_numeric_dtype(cells) or is_datetime64_any_dtype(cells):
        return []
    kinds = {level: kind_of(str(level)) for level in cells.dropna().unique()[:1000]}
    words = [level for level, kind in kinds.items() if kind == "text"]
    if not words or sum(kind == "number" for kind in kinds.values()) <= min(4, len(words)):
        return []
    message = (
        f"{name!r} mixes numbers with words such as {words[0]!r}, so it is used as categories. "
        "If the words are gaps, name them with --missing."
    )
    return [Finding("mixed", (name,), message)]


def _unlabelled_findings(table: pd.DataFrame, target: str) -> list[Finding]:
    count = table[target].isna().sum()
    message = f"Rows that have no {target!r} are left out: {count:,} of {len(table):,}."
    return [Finding("no_target", (target,), message)] if count else []


def _outlier_findings(table: pd.DataFrame) -> list[Finding]:
    box, sigma = (outlier_rows(table, rule).sum() for rule in RULES)
    message = (
        f"Rows with an outlier: {box:,} by the box-plot rule and {sigma:,} by the 3σ rule, of "
        f"{len(table):,}. --outliers iqr or 3sigma removes them from training only."
    )
    return [Finding("outliers", (), message)] if box or sigma else []
