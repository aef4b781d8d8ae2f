"""Cai et al.'s AGA-RFR: a tuned and a default random forest on Boston housing, 70/30."""

import argparse

from sklearn.inspection import permutation_importance
from sklearn.model_selection import train_test_split

import tercel

ARTICLE = {"aga-rfr": "4.111 | 0.868", "rfr": "4.174 | 0.833"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="the Boston housing table, with the price last")
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--iterations", type=int, default=10)
parser.add_argument("--out", help="a folder for the report and the tables")
options = vars(parser.parse_args())
table = tercel.read_table(options.pop("data"))

result = tercel.compare(table, methods="aga-rfr,rfr,auto", test_size=0.3, population=10, **options)

print("| Method | Validation RMSE | Test RMSE | MAE | R2 | Article's RMSE | Article's R2 |")
print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
for row in result.summary.itertuples():
    print(
        f"| `{row.method}` | {row.validation:.2f} | {row.rmse:.2f} ({row.rmse_std:.2f}) "
        f"| {row.mae:.2f} | {row.r2:.3f} ({row.r2_std:.3f}) | {ARTICLE.get(row.method, '|')} |"
    )
print("", *result.conclusions, sep="\n")

x, x_test, y, y_test = train_test_split(
    table.iloc[:, :-1], table.iloc[:, -1], test_size=0.3, random_state=0
)
forest = tercel.TercelRegressor(
    "aga-rfr", population=10, iterations=options["iterations"], refine=False
).fit(x, y)
rises = permutation_importance(
    forest, x_test, y_test, scoring="neg_root_mean_squared_error", random_state=0
)
print("\n| Input | Rise in the test RMSE when shuffled |\n| --- | ---: |")
for i in rises.importances_mean.argsort()[::-1][:5]:
    print(f"| {x.columns[i]} | {rises.importances_mean[i]:.2f} ({rises.importances_std[i]:.2f}) |")
