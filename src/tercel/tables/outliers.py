"""Values far from the rest of their column: outliers, and codes that stand for a gap."""

from math import isclose

import numpy as np
import pandas as pd

from tercel.arrays import Bools, Floats
from tercel.errors import unknown
from tercel.schema import LARGEST

RULES = ("iqr", "3sigma")
HIGH_CODES = (999, 999.9, 999.99, 9999, 9999.9, 32766, 32767, 65535, 99999, 999999, 9999999)
LOW_CODES = (-1, -9, -99, -99.9, -99.99, -200, -999.25, -32768, *(-code for code in HIGH_CODES))
OVERFLOW = 1e30  # instruments and libraries mark a gap by 9.9e37, 3.4e38 and the like


def floats(cells: pd.Series) -> Floats:
    return cells.to_numpy(dtype=float, na_value=np.nan)


def numbers(cells: pd.Series) -> np.ndarray:
    """As `floats`, but plain integers are not copied."""
    return cells.to_numpy() if cells.dtype == np.int64 else floats(cells)


def outlier_rows(frame: pd.DataFrame, rule: str) -> Bools:
    """Rows with a number outside the box plot's whiskers ("iqr") or 3 standard deviations.

    A column of two values, or whose box has no height, has none: its rare value is a class.
    """
    if rule not in RULES:
        raise unknown("outlier rule", rule, RULES)
    outside = np.zeros(len(frame), bool)
    for _, cells in frame.select_dtypes("number").items():
        values = numbers(cells)
        known = values if (usable := abs(values) < LARGEST).all() else values[usable]
        if len(set(known[:100])) < 3 and len(pd.unique(known)) < 3:
            continue
        if rule == "iqr":
            low, high = _quantile(known, 0.25), _quantile(known, 0.75)
            reach = 1.5 * (high - low)
        else:
            low = high = known.mean()
            reach = 3 * known.std(ddof=1)
        if reach:
            outside |= (values < low - reach) | (values > high + reach)
    return outside


def _quantile(values: Floats, share: float) -> float:
    """As `np.quantile`, but several times faster: one partition at a time is vectorised."""
    place, fraction = divmod(share * (len(values) - 1), 1)
    above = np.partition(values, int(place))[int(place) :]
    return above[0] + fraction * (above[1:].min() - above[0])


def missing_codes(columns: dict[str, Floats]) -> dict[str, tuple[float, ...]]:
    """Customary codes that a void sets apart at the end of a column.

    A code that is plain in one column needs only a small void in the others.
    """
    plain = {code for values in columns.values() for code in _codes(values, set())}
    found = {name: _codes(values, plain - {-1, -9}) for name, values in columns.items() if plain}
    return {name: codes for name, codes in found.items() if codes}


def _codes(values: Floats, proven: set[float]) -> tuple[float, ...]:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    ends = [(1, code) for code in LOW_CODES if isclose(code, low, rel_tol=5e-8)]  # also as float32
    ends += [(-1, code) for code in HIGH_CODES if isclose(code, high, rel_tol=5e-8)]
    ends += [(sign, end) for sign, end in ((1, low), (-1, high)) if -sign * end >= OVERFLOW]
    for sign, code in ends:
        levels, counts = np.unique(sign * values[~np.isnan(values)], return_counts=True)
        if len(levels) == 1:
            return (float(low),) if code in proven else ()
        rest = levels[1:]
        void, spread, step = rest[0] - levels[0], np.ptp(rest), np.diff(rest[:6]).sum() / 5
        # Below a quantity that is never negative, a smaller void will do.
        impossible = sign > 0 and rest[0] >= 0 and len(rest) >= 10 and void > 5 * step
        if abs(code) >= OVERFLOW:
            apart = abs(levels[0]) / 1e10 > abs(rest).max()
        elif code in (-1, -9):
            apart = impossible and counts[0] > 1
        else:
            customary = len(rest) >= (2 if abs(code) >= 999 else 4)
            apart = impossible or (void > 2 * spread and customary)
            apart |= code in proven and void > 5 * step
        if apart:
            end = float(sign * levels[0])
            return (end, *_codes(values[values != end], proven))
    return ()
