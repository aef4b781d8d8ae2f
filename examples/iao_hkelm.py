"""Zhou, Sun and Wan's IAO-HKELM: Zhengzhou's AQI, 650 days to train and 100 to test."""

import argparse

import pandas as pd

import tercel

SWARMS = ["pso", "gwo", "ao", "iao"]
ARTICLE = {"kelm": 4.28, "hkelm": 2.96, "pso-hkelm": 2.96, "gwo-hkelm": 2.64}
ARTICLE |= {"ao-hkelm": 2.15, "iao-hkelm": 1.77}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="a table of days in order: date, six pollutants and AQI")
parser.add_argument("--repeats", type=int, default=1)
parser.add_argument("--iterations", type=int, default=100)
parser.add_argument("--runs", type=int, default=20, help="on the test functions; 0 skips them")
parser.add_argument("--fitness", default="cv", help="training is the paper's, which overfits")
parser.add_argument("--out", help="a folder for the report and the tables")
options = vars(parser.parse_args())
days, runs = tercel.read_table(options.pop("data")).head(750), options.pop("runs")

protocol = {"target": "AQI", "split": "ordered", "test_size": 100}
methods = [*(f"{swarm}-hkelm" for swarm in SWARMS), "hkelm", "auto"]
result = tercel.compare(days, methods=methods, population=30, **protocol, **options)
plain = tercel.compare(days, methods="kelm", ranges={"sigma": 10, "C": 10}, repeats=2, **protocol)

if options["fitness"] == "training":
    print("Tuned on the training error, as in the paper. This rewards memorising.\n")
print("| Method | Validation RMSE | Test RMSE | MAE | R2 | Article's RMSE |")
print("| --- | ---: | ---: | ---: | ---: | ---: |")
for row in pd.concat([result.summary, plain.summary]).itertuples():
    spread = f" ({row.rmse_std:.2f})" if options["repeats"] > 1 else ""
    print(
        f"| `{row.method}` | {row.validation:.2f} | {row.rmse:.2f}{spread} "
        f"| {row.mae:.2f} | {row.r2:.3f} | {ARTICLE.get(row.method, '')} |"
    )
print("", *result.conclusions, sep="\n")

if runs:
    functions = ["Sphere", "Ackley", "Griewank"]
    summary = tercel.benchmark(
        optimizers=SWARMS, functions=functions, dimensions=50, iterations=1000, runs=runs
    ).summary
    print(f"\n| Median error | Optimum | {' | '.join(f'`{swarm}`' for swarm in SWARMS)} |")
    print("| --- | --- |" + " ---: |" * len(SWARMS))
    for (title, optimum), errors in summary.groupby(["title", "optimum"], sort=False)["median"]:
        print(f"| {title} | {optimum} | {' | '.join(f'{each:.1e}' for each in errors)} |")
