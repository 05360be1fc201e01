"""Builds Consort, and runs it and its peers. Standard library only."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Run:
    summary: dict[str, Any]
    peak_megabytes: float


class Consort:
    def __init__(self, scratch: Path) -> None:
        self.binary, self.folder = scratch / "consort", scratch / "run"
        subprocess.run(["go", "build", "-o", self.binary, "./cmd/consort"], cwd=ROOT, check=True)
        print(subprocess.check_output([self.binary, "version"], text=True).strip(), f"on {len(os.sched_getaffinity(0))} cores")

    def simulate(self, job: Path, data: Path, settings: Sequence[str]) -> Run:
        command: list[str | Path] = [self.binary, "simulate", job, "--data-dir", data, "--out", self.folder, "--overwrite"]
        log = self.folder.with_suffix(".log")
        with log.open("w") as output:
            process = subprocess.Popen([*command, *(f"--set={setting}" for setting in settings)], stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            sys.exit(log.read_text())
        return Run(json.loads((self.folder / "summary.json").read_text()), usage.ru_maxrss * 1024 / 1e6)


def peer(*command: object) -> dict[str, float]:
    """Runs a script that prints one line of JSON."""
    return dict(json.loads(subprocess.check_output([str(word) for word in command], text=True)))
