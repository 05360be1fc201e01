"""Usage: predict.py MODEL FILE < PREDICTIONS. Checks Consort's predictions for a binary network of dense and relu layers."""

import csv
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open


def encode(feature: dict[str, Any], cell: str) -> list[float]:
    if feature.get("categorical"):
        known = [float(cell == category) for category in feature["categories"]]
        return [*known, float(bool(cell) and not any(known))] if feature.get("other") else known
    scaling = feature["scaling"]
    return [(float(cell) - scaling["mean"]) / scaling["scale"] if cell else 0.0]


def main() -> None:
    with safe_open(sys.argv[1], framework="numpy") as file:  # type: ignore[no-untyped-call, unused-ignore]
        design = json.loads(file.metadata()["consort.model"])
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    rows = csv.DictReader(Path(sys.argv[2]).read_text().splitlines())
    x = np.array([[v for f in design["schema"]["features"] for v in encode(f, row[f["name"]])] for row in rows])
    for i, layer in enumerate(design["layers"]):
        x = np.maximum(x, 0) if "relu" in layer else x @ tensors[f"layers.{i}.weight"].T + tensors[f"layers.{i}.bias"]
    risks = 1 / (1 + np.exp(-(x @ tensors["output.weight"].T + tensors["output.bias"])[:, 0]))
    np.testing.assert_allclose([float(row["p_yes"]) for row in csv.DictReader(sys.stdin)], risks, atol=1e-5)
    print(len(risks), "rows agree")


if __name__ == "__main__":
    main()
