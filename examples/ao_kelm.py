"""The AO-KELM article: Boston housing, 80/20, sigma and C tuned on five folds."""

import argparse

import tercel

METHODS = ["ao-kelm", "grid-kelm", "kelm", "elm", "bp", "svr", "rfr", "gpr", "auto"]
ARTICLE = {
    "ao-kelm": "0.91 or more",
    "grid-kelm": "0.88 to 0.90",
    "kelm": "0.82 to 0.86",
    "elm": "0.75 to 0.85",
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="the Boston housing table, with the price last")
parser.add_argument("--repeats", type=int, default=5)
parser.add_argument("--iterations", type=int, default=30)
parser.add_argument("--out", help="a folder for the report and the tables")
options = vars(parser.parse_args())

result = tercel.compare(options.pop("data"), methods=METHODS, population=20, **options)

print("| Method | Validation RMSE | Test RMSE | MAE | R2 | Article's R2 |")
print("| --- | ---: | ---: | ---: | ---: | ---: |")
for row in result.summary.itertuples():
    print(
        f"| `{row.method}` | {row.validation:.2f} | {row.rmse:.2f} ({row.rmse_std:.2f}) "
        f"| {row.mae:.2f} | {row.r2:.3f} ({row.r2_std:.3f}) | {ARTICLE.get(row.method, '')} |"
    )
print("", *result.conclusions, sep="\n")
