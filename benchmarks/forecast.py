"""Forecasts of air quality beside persistence and a linear model: error, coverage and time.

python benchmarks/forecast.py DATA_FOLDER [--jobs -1]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import tercel

CITIES = {"Zhengzhou": "aqi_zhengzhou_2017_2019.csv", "Beijing": "aqi_beijing.csv"}
DAYS = 200


def accuracy(name, table, jobs, **options):
    result = tercel.forecast(table, n_jobs=jobs, **options)
    by_lead = result.backtest.by_lead
    for each in by_lead[:1] + by_lead[1:][-1:]:
        error, rivals = each["test"]["rmse"], each["baselines"].values()
        ratios = " | ".join(f"{error / rival['rmse']:.3f}" for rival in rivals)
        print(
            f"| {name} | {result.model.clock.describe(each['lead'])} | {each['rows']} "
            f"| {error:.2f} | {ratios} | {each['intervals']['coverage']:.1%} |"
        )


def command_seconds(table, jobs):
    """Of the whole command: start, backtest, refit and report."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "days.csv"), index=False)
        words = ["forecast", "days.csv", "--horizon", "7", "--jobs", str(jobs)]
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "tercel", *words], cwd=folder, check=True, capture_output=True
        )
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    tables = {city: pd.read_csv(args.data / "tables" / file) for city, file in CITIES.items()}

    print("| Series | Ahead | Forecasts | RMSE | ÷ persistence | ÷ seasonal | ÷ linear | Held |")
    print("| --- | --- | --- | --- | --- | --- | --- | --- |")
    for city, table in tables.items():
        accuracy(f"{city}, last {DAYS} days", table, args.jobs, horizon=7, test_size=DAYS)
        accuracy(f"{city}, the {DAYS} before", table[:-DAYS], args.jobs, test_size=DAYS)
    hourly = args.data / "as-saved" / "AirQualityUCI.csv"
    accuracy("Hourly benzene", hourly, args.jobs, target="C6H6(GT)", horizon=24)
    seconds = command_seconds(tables["Beijing"][:2000], args.jobs)
    print(f"\nA 7-day forecast from 2,000 days of Beijing, as a command: {seconds:.1f} s.")


if __name__ == "__main__":
    main()
