"""Give Tercel a table; get a tuned regression model, an honest error figure and a report."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command starts without the scientific libraries.
_HOMES = {
    "ELM": "estimators.elm",
    "KELM": "estimators.kelm",
    "SwarmSearchCV": "estimators.search",
    "TercelError": "errors",
    "TercelRegressor": "estimators.regressor",
    "benchmark": "jobs.benchmark",
    "compare": "jobs.compare",
    "figures": "report.fit",
    "fit": "jobs.fit",
    "forecast": "jobs.forecast",
    "inspect": "jobs.inspect",
    "load": "store",
    "minimize": "optimize",
    "predict": "jobs.predict",
    "read_table": "tables",
}
__all__ = [*_HOMES, "aqi"]  # noqa: F822  (`__getattr__` supplies them)


def __getattr__(name: str) -> Any:
    if name == "aqi":
        return import_module("tercel.aqi")
    if name not in _HOMES:
        raise AttributeError(f"module 'tercel' has no attribute {name!r}")
    return getattr(import_module(f"tercel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
