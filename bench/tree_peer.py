"""Generates the table of trees.py, and trains its peers on the pooled rows. Prints one line of JSON."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from sklearn.metrics import roc_auc_score

COLUMNS = 28


def generate(path: Path, rows: int, seed: int) -> None:
    """Normal and skewed columns; the label depends on half of them, through products and thresholds."""
    random = np.random.default_rng(seed)
    with path.open("w") as file:
        print(*(f"x{i + 1}" for i in range(COLUMNS)), "label", sep=",", file=file)
        for start in range(0, rows, 100_000):
            x = random.standard_normal((min(100_000, rows - start), COLUMNS))
            odds = x[:, :6] @ np.linspace(0.8, -0.6, 6) + x[:, 6] * x[:, 7] + np.sin(2 * x[:, 8]) + (x[:, 9] > 0.5) * x[:, 10]
            odds += 0.5 * (x[:, 11] ** 2 - 1) + np.abs(x[:, 12] - x[:, 13]) - 1.1
            labels = random.random(len(x)) < 1 / (1 + np.exp(-odds))
            x[:, ::3] = np.exp(x[:, ::3])
            np.savetxt(file, np.column_stack([x, labels]), fmt="%.6g", delimiter=",")


def boost(train: Path, test: Path) -> dict[str, float]:
    tables = [pd.read_csv(path, dtype=np.float32) for path in (train, test)]
    (x, y), (test_x, test_y) = ((np.ascontiguousarray(t.iloc[:, :-1]), t["label"].to_numpy()) for t in tables)
    settings = {"objective": "binary:logistic", "tree_method": "hist", "max_depth": 6, "eta": 0.1, "max_bin": 256}
    start = time.perf_counter()
    model = xgboost.train(settings, xgboost.QuantileDMatrix(x, y, max_bin=256), 100)
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "auc": float(roc_auc_score(test_y, model.inplace_predict(test_x)))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--generate", type=int, metavar="ROWS", help="write the two files, and train nothing")
    args = parser.parse_args()
    if args.generate:
        generate(args.train, args.generate, seed=1)
        generate(args.test, 100_000, seed=2)
    print(json.dumps({} if args.generate else boost(args.train, args.test)))


if __name__ == "__main__":
    main()
