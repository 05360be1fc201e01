"""Times boosting over four sites beside XGBoost on the pooled rows in one run, then a forest, then ten times the rows."""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Consort, Run, peer

ROWS, COLUMNS = 500_000, 28
JOB = {
    "data": {"holdout": {"validation": 0, "test": 0}},
    "evaluate": {"every": 100, "metrics": ["auc"]},
    "simulate": {"train": "train.csv", "test": "test.csv", "partition": {"type": "iid", "sites": 4}},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has XGBoost, scikit-learn and pandas")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--small", action="store_true", help="leave out the table of 5,000,000 rows, which takes 1.3 GB of disk")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        consort, job = Consort(folder), folder / "job.json"
        job.write_text(json.dumps(JOB))
        script = [args.python, ROOT / "bench/tree_peer.py", folder / "train.csv", folder / "test.csv"]

        def train(model: str) -> Run:
            return consort.simulate(job, folder, [f"model={model}"])

        def show(name: str, rows: int, runs: list[Run], against: str, seconds: float) -> float:
            own = float(statistics.median(run.summary["train_seconds"] for run in runs))
            peak = max(run.peak_megabytes for run in runs)
            print(
                f"| {name} | {rows:,} | {own:.2f} | {own / seconds:.2f} of {against} | {runs[0].summary['test']['auc']:.4f} "
                f"| {peak:.0f} ({peak * 1e6 / (4 * rows * COLUMNS):.1f} tables) |",
                flush=True,
            )
            return own

        peer(*script, "--generate", ROWS)
        theirs, boosts, forests = zip(
            *((peer(*script), train("boost"), train("forest")) for _ in range(args.repeats)), strict=True
        )
        xgboost = statistics.median(result["seconds"] for result in theirs)
        print("\n| Model | Rows | Seconds | Ratio | Test AUC | Peak memory, MB |\n|---|---|---|---|---|---|")
        print(f"| XGBoost, pooled | {ROWS:,} | {xgboost:.2f} | | {theirs[0]['auc']:.4f} | |")
        boost = show("Boost, 4 sites", ROWS, list(boosts), "XGBoost", xgboost)
        forest = show("Forest, 4 sites", ROWS, list(forests), "our boosting", boost)
        if not args.small:
            peer(*script, "--generate", 10 * ROWS)
            show("Boost, 4 sites", 10 * ROWS, [train("boost")], "a tenth of the rows", boost)
            show("Forest, 4 sites", 10 * ROWS, [train("forest")], "a tenth of the rows", forest)


if __name__ == "__main__":
    main()
