"""Times the Fashion-MNIST jobs beside PyTorch in one run, and measures Consort's peak memory."""

import argparse
import itertools
import statistics
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Consort, peer

SPEED = [("mlp", 10, 100), ("mlp", 50, 100), ("cnn", 50, 3)]  # model, batch, rounds
MEMORY = {
    "100 sites, 50 rounds": [],
    "100 sites, 1,000 rounds": ["stop.rounds=1000", "evaluate.every=10"],
    "10,000 sites, 50 rounds": ["simulate.partition.sites=10000"],
    "10,000 sites, all in each of 3 rounds": ["simulate.partition.sites=10000", "strategy=fedavg", "stop.rounds=3"],
    "100 sites, the median of all, 3 rounds": ["strategy={aggregate: median}", "stop.rounds=3"],
}


def speed(consort: Consort, args: argparse.Namespace) -> None:
    print("\n| Job | Consort, s per round | PyTorch | Ratio | Ratio of the best runs | Accuracy, Consort | PyTorch |")
    print("|---|---|---|---|---|---|---|")
    for model, batch, rounds in SPEED:
        options = [args.data, "--model", model, "--batch", batch, "--rounds", rounds]
        settings = [f"local.batch_size={batch}", f"stop.rounds={rounds}", f"evaluate.every={rounds}"]
        ours: list[float] = []
        theirs: dict[tuple[str, str], list[dict[str, float]]] = {pair: [] for pair in itertools.product(args.python, args.peer)}
        for _ in range(args.repeats):  # in turns, so that a busy spell on the machine slows both
            summary = consort.simulate(ROOT / f"examples/fashion-{model}.yaml", args.data, settings).summary
            ours.append(summary["train_seconds"] / rounds)
            for pair, results in theirs.items():
                results.append(peer(*pair, *options))
        times = {pair: [result["seconds_per_round"] for result in results] for pair, results in theirs.items()}
        fastest = min(times, key=lambda pair: statistics.median(times[pair]))
        a, b = statistics.median(ours), statistics.median(times[fastest])
        print(
            f"| {model.upper()}, batch {batch} | {a:.4f} | {b:.4f} | {b / a:.2f} | {min(times[fastest]) / min(ours):.2f} "
            f"| {summary['test']['accuracy']:.3f} | {theirs[fastest][0]['accuracy']:.3f} |",
            flush=True,
        )
        for pair, seconds in times.items():
            print(*pair, f"{statistics.median(seconds):.4f} s, ratio {statistics.median(seconds) / a:.2f}", file=sys.stderr)


def memory(consort: Consort, args: argparse.Namespace) -> None:
    print("\n| MLP job | Peak memory, MB |\n|---|---|")
    for name, settings in MEMORY.items():
        print(
            f"| {name} | {consort.simulate(ROOT / 'examples/fashion-mlp.yaml', args.data, settings).peak_megabytes:.0f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument(
        "--python", nargs="+", default=[sys.executable], help="interpreters that have PyTorch; the fastest counts"
    )
    parser.add_argument("--peer", nargs="+", default=[str(ROOT / "bench/torch_loop.py")], help="loops; the fastest counts")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=["speed", "memory"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        consort = Consort(Path(scratch))
        for part in (speed, memory):
            if args.only in (None, part.__name__):
                part(consort, args)


if __name__ == "__main__":
    main()
