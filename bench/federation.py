"""Times a real federation of processes on loopback beside Flower in one run, and measures its memory. Linux only."""

import argparse
import gzip
import json
import os
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import ROOT, Consort

SITES, ROWS = 10, 600
Process = subprocess.Popen[bytes]


def deal(data: Path, scratch: Path) -> list[tuple[Path, Path]]:
    """Writes each site's images and labels."""
    images = gzip.decompress((data / "train-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((data / "train-labels-idx1-ubyte.gz").read_bytes())[8:]
    files = [(scratch / f"images-{i}", scratch / f"labels-{i}") for i in range(SITES)]
    for i, (image_file, label_file) in enumerate(files):
        image_file.write_bytes(struct.pack(">4i", 0x803, ROWS, 28, 28) + images[i * ROWS * 784 :][: ROWS * 784])
        label_file.write_bytes(struct.pack(">2i", 0x801, ROWS) + labels[i * ROWS :][:ROWS])
    return files


def offering(files: Sequence[tuple[Path, Path]]) -> list[object]:
    return [{"fashion-mlp": {"train": {"inputs": str(images), "labels": str(labels)}}} for images, labels in files]


def field_megabytes(text: str, field: str) -> float:
    return next((int(line.split()[1]) * 1024 / 1e6 for line in text.splitlines() if line.startswith(field + ":")), 0)


def megabytes(process: Process, file: str, field: str) -> float:
    try:
        return field_megabytes(Path(f"/proc/{process.pid}/{file}").read_text(), field)
    except ProcessLookupError:  # it is just exiting
        return 0


def cpu_seconds(process: Process) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


@dataclass
class Measured:
    seconds: float = 0  # per round
    resident: float = 0  # of all processes together, in MB
    proportional: float = 0  # the same, with each shared page counted once

    def watch(self, processes: Sequence[Process], until: Process) -> None:
        while True:
            try:
                until.wait(timeout=1)
                return
            except subprocess.TimeoutExpired:
                alive = [p for p in processes if p.poll() is None]
                self.resident = max(self.resident, sum(megabytes(p, "status", "VmRSS") for p in alive))
                self.proportional = max(self.proportional, sum(megabytes(p, "smaps_rollup", "Pss") for p in alive))


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def await_listener(address: str) -> None:
    """A Flower client gives up if its server is not there yet."""
    host, port = address.split(":")
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex((host, int(port))) == 0:
                return
        time.sleep(0.1)
    sys.exit(f"nothing listens on {address}")


class Processes(list[Process]):
    def __init__(self, log: Path) -> None:
        self.log = log

    def start(self, *command: object, keep_output: bool = False) -> Process:
        with self.log.open("ab") as log:
            self.append(
                subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE if keep_output else log, stderr=log)
            )
        return self[-1]

    def check(self, process: Process) -> None:
        if process.returncode != 0:
            sys.exit(self.log.read_text()[-3000:])


@contextmanager
def running(scratch: Path) -> Iterator[tuple[Processes, Path]]:
    with tempfile.TemporaryDirectory(dir=scratch) as home:
        processes = Processes(Path(home) / "log")
        try:
            yield processes, Path(home)
        finally:
            for process in processes:
                process.kill()
                process.wait()


class Federation:
    """A coordinator, which is processes[0], and a site for each `data` section, as `serve` and `site` run by default."""

    def __init__(
        self, binary: Path, data: Sequence[object], processes: Processes, home: Path, rest: Mapping[str, object] = {}
    ) -> None:
        self.binary, self.processes, self.home, self.profile = binary, processes, home, home / "coordinator/admin.profile"
        processes.start(binary, "serve", "--dir", self.profile.parent, "--listen", free_address())
        while not self.profile.exists():
            time.sleep(0.05)
        for i, sets in enumerate(data):
            (home / f"site{i}").mkdir()
            (home / f"site{i}/site.yaml").write_text(json.dumps({"data": sets, "policy": {"approval": "automatic"}, **rest}))
            processes.start(binary, "site", "--dir", home / f"site{i}", "--join", self.admin("invite", f"site{i}"))

    def admin(self, *args: object) -> str:
        return subprocess.check_output(
            [self.binary, *map(str, args), "--profile", self.profile, "--log-level=error"], text=True
        ).strip()

    def train(self, *settings: str) -> Measured:
        everyone, measured = list(self.processes), Measured()
        settings += (f"members.minimum={SITES}", "data.holdout={validation: 0, test: 0}")  # Flower scores nothing either
        job = self.admin("job", "submit", ROOT / "examples/fashion-mlp.yaml", *(f"--set={setting}" for setting in settings))
        waiter = self.processes.start(self.binary, "job", "wait", job, "--out", self.home / job, "--profile", self.profile)
        measured.watch(everyone, waiter)
        self.processes.check(self.processes.pop())
        summary: dict[str, Any] = json.loads((self.home / job / "summary.json").read_text())
        measured.seconds = summary["train_seconds"] / summary["rounds"]
        return measured


def flower(args: argparse.Namespace, *client_options: str) -> Measured:
    with running(args.scratch) as (processes, _):
        script, measured = [args.python, ROOT / "bench/flower_peer.py", free_address()], Measured()
        server = processes.start(*script, "server", "--sites", SITES, "--rounds", args.rounds, keep_output=True)
        await_listener(str(script[-1]))
        for pair in args.files:
            processes.start(*script, "client", *pair, *client_options)
        measured.watch(processes, server)
        processes.check(server)
        measured.seconds = json.loads(server.communicate()[0])["seconds_per_round"]
        return measured


def speed(args: argparse.Namespace) -> None:
    def ours() -> Measured:
        with running(args.scratch) as place:
            return Federation(args.binary, offering(args.files), *place).train(f"stop.rounds={args.rounds}")

    contenders: dict[str, Callable[[], Measured]] = {
        "Consort": ours,
        "Flower": lambda: flower(args),
        "Flower, backward pass by hand": lambda: flower(args, "--by-hand"),
    }
    runs: dict[str, list[Measured]] = {name: [] for name in contenders}
    for _ in range(args.repeats):  # in turns, so that a busy spell on the machine slows all
        for name, run in contenders.items():
            runs[name].append(run())
            print(name, runs[name][-1], file=sys.stderr)
    print("\n| System | Seconds per round | Ratio | Resident memory, MB | Ratio | Shared pages counted once | Ratio |")
    print("|---|---|---|---|---|---|---|")
    medians = {name: [statistics.median(vars(run)[key] for run in runs[name]) for key in vars(Measured())] for name in runs}
    for name, figures in medians.items():
        cells = [f"{a:.{digits}f} | {a / b:.2f}" for a, b, digits in zip(figures, medians["Consort"], (4, 0, 0), strict=True)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def idle(args: argparse.Namespace) -> None:
    seconds = 60
    print(f"\n| Idle site | Resident memory, MB | Its own | Processor time in {seconds} s, ms |\n|---|---|---|---|")
    with running(args.scratch) as place:
        federation = Federation(args.binary, offering(args.files), *place)
        site = federation.processes[1]
        for name in ("Before any job", "After a job"):
            time.sleep(3)
            before = cpu_seconds(site)
            time.sleep(seconds)
            memory = " | ".join(f"{megabytes(site, 'status', key):.1f}" for key in ("VmRSS", "RssAnon"))
            print(f"| {name} | {memory} | {1000 * (cpu_seconds(site) - before):.1f} |", flush=True)
            federation.train("stop.rounds=20")


def large(args: argparse.Namespace) -> None:
    with running(args.scratch) as place:
        federation = Federation(args.binary, offering(args.files), *place)
        layers = "model.layers=[flatten, {dense: 4620}, relu, {dense: 4620}, relu]"  # 25.0 million parameters
        measured = federation.train(layers, "local={steps: 1, batch_size: 10}", "stop.rounds=6")
        coordinator, *sites = (megabytes(process, "status", "VmHWM") for process in federation.processes)
        print("\n| 25 million parameters | Peak memory, MB |\n|---|---|")
        print(f"| The coordinator | {coordinator:.0f} |\n| The largest site | {max(sites):.0f} |")
        print(f"\n{measured.seconds:.1f} s a round.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has flwr and PyTorch")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=["speed", "idle", "large"])
    args = parser.parse_args()
    os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
    with tempfile.TemporaryDirectory() as scratch:
        args.scratch = Path(scratch)
        args.binary, args.files = Consort(args.scratch).binary, deal(args.data, args.scratch)
        for part in (speed, idle, large):
            if args.only in (None, part.__name__):
                part(args)


if __name__ == "__main__":
    main()
