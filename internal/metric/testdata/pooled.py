"""Writes pooled.safetensors: scored rows, and scikit-learn's metrics of them.

Run it with scikit-learn, SciPy and safetensors installed:

    python internal/metric/testdata/pooled.py
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file
from scipy import optimize, special, stats
from sklearn import calibration, linear_model, metrics

Array = NDArray[Any]
Case = dict[str, Any]  # a metric.Spec, its rows, and their metric.Report

random = np.random.default_rng(1)


def auc_interval(auc: float, events: int, others: int) -> list[float]:
    """Solves Newcombe's score equation, in Hanley and McNeil's own terms."""

    def excess(t: float) -> float:
        q1, q2, n = t / (2 - t), 2 * t * t / (1 + t), (events + others) / 2
        variance = (t * (1 - t) + (n - 1) * (q1 + q2 - 2 * t * t)) / (events * others)
        return float((auc - t) ** 2 - stats.norm.ppf(0.975) ** 2 * variance)

    def root(low: float, high: float) -> float:
        return float(optimize.brentq(excess, low, high, xtol=1e-14))

    tiny = 1e-9  # an AUC of 0 or 1 is a root itself
    return [root(0, auc - tiny) if auc > 0 else 0, root(auc + tiny, 1) if auc < 1 else 1]


def calibrate(y: Array, risk: Array) -> Case:
    x = special.logit(risk).clip(-64, 64)  # the histogram's ends stand for 0 and 1
    fit = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    # Standardised, so that crowded scores leave the fit well conditioned.
    fit.fit(((x - x.mean()) / x.std())[:, None], y)
    shift = optimize.brentq(lambda a: (special.expit(a + x) - y).sum(), -200, 200)
    observed, predicted = calibration.calibration_curve(y, risk, n_bins=10)
    rows = np.histogram(risk, 10, (0, 1))[0]
    return {
        "calibration_slope": fit.coef_[0, 0] / x.std(),
        "calibration_intercept": shift,
        "calibration_curve": [
            {"rows": int(n), "predicted": p, "observed": o} for n, p, o in zip(rows[rows > 0], predicted, observed, strict=True)
        ],
    }


def counted(y: Array, guess: Array, average: str, undefined: float) -> Case:
    scores = metrics.precision_recall_fscore_support(y, guess, average=average, zero_division=undefined)
    named = zip(["precision", "recall", "f1"], scores[:3], strict=True)
    return {name: value for name, value in named if not np.isnan(value)} | {
        "accuracy": metrics.accuracy_score(y, guess),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, guess),
    }


def binary(y: Array, risk: Array, threshold: float = 0.5) -> Case:
    risk = risk.astype(np.float32).astype(float)
    auc, events = metrics.roc_auc_score(y, risk), int(y.sum())
    report = counted(y, risk >= threshold, "binary", np.nan) | calibrate(y, risk)
    report |= {
        "events": events,
        "auc": auc,
        "auc_interval": auc_interval(auc, events, len(y) - events),
        "average_precision": metrics.average_precision_score(y, risk),
        "log_loss": metrics.log_loss(y, risk),
        "brier": metrics.brier_score_loss(y, risk),
    }
    spec = {"task": "binary", "classes": 2, "threshold": threshold}
    return {"spec": spec, "labels": y, "outputs": risk.astype(np.float32), "report": report}


def multiclass(y: Array, odds: Array) -> Case:
    p = odds / odds.sum(axis=1, keepdims=True)
    classes, present = range(p.shape[1]), np.unique(y)
    ranked = (y[:, None] == present, p[:, present])  # an absent class has no ranking
    report = counted(y, p.argmax(axis=1), "macro", 0) | {
        "auc": metrics.roc_auc_score(*ranked),
        "average_precision": metrics.average_precision_score(*ranked),
        "log_loss": metrics.log_loss(y, p, labels=classes),
        "brier": metrics.brier_score_loss(y, p, labels=classes),
    }
    spec = {"task": "multiclass", "classes": len(classes)}
    return {"spec": spec, "labels": y, "outputs": p, "report": report}


def regression(mean: float, noise: float) -> Case:
    y = mean + random.normal(0, 2, 300)
    predicted = y + random.normal(0, noise, len(y))
    report = {
        "rmse": metrics.root_mean_squared_error(y, predicted),
        "mae": metrics.mean_absolute_error(y, predicted),
        "r2": metrics.r2_score(y, predicted),
    }
    spec = {"task": "regression", "centre": mean + 1}  # the training rows' mean differs
    return {"spec": spec, "labels": y, "outputs": predicted, "report": report}


def draw(log_odds: Array) -> Array:
    return np.asarray(random.random(len(log_odds)) < special.expit(log_odds), dtype=int)


def binary_cases() -> dict[str, Case]:
    z = random.normal(0, 1.5, 1000)
    y, rare, risk = draw(z), draw(z - 5), special.expit(z)
    certain = np.where(z > 2, 1, np.where(z < -2, 0, risk))
    return {
        "binary": binary(y, risk),
        "binary at another threshold": binary(y, special.expit(z / 2 + 1), 0.7),
        "overconfident": binary(y, special.expit(3 * z - 4)),
        "ranked backwards": binary(y, 1 - risk),
        "rare events": binary(rare, special.expit(z - 5), 0.05),
        "no event predicted": binary(rare, special.expit(z - 9)),
        "crowded about a half": binary(y, special.expit(z / 1000)),
        "crowded about the base rate": binary(draw(z - 3), special.expit(z / 30 - 2)),
        "ties, some at the threshold": binary(y, np.round(risk * 6 + 1) / 8),
        "exactly 0 and 1": binary(y, certain),
        "a small site": binary(y[:12], risk[:12]),
    }


def multiclass_cases() -> dict[str, Case]:
    z = random.normal(0, 1.5, (400, 4))
    y = (z + random.gumbel(size=z.shape)).argmax(axis=1)
    odds, never = np.exp(z), np.array([1, 1, 1e-12, 1])
    return {
        "multiclass": multiclass(y, odds),
        "multiclass crowded": multiclass(y, np.exp(z / 30)),
        "multiclass with ties": multiclass(y, np.sign(z) + 2),
        "a class absent": multiclass(y[y != 2], odds[y != 2]),
        "a class never predicted": multiclass(y, odds * never),
        "a class absent and never predicted": multiclass(y[y != 2], odds[y != 2] * never),
    }


def main() -> None:
    cases = binary_cases() | multiclass_cases()
    cases |= {
        "regression": regression(10, 1),
        "worse than the mean": regression(-3, 5),
        "labels near 1e9": regression(1e9, 1),
    }
    tensors = {}
    for name, case in cases.items():
        labels = case.pop("labels")
        case["report"]["rows"] = len(labels)
        tensors[f"{name}/labels"] = labels.astype(np.float32) if labels.dtype == int else labels
        tensors[f"{name}/outputs"] = case.pop("outputs").ravel()
    intervals = [
        {"auc": auc, "events": events, "others": others, "want": auc_interval(auc, events, others)}
        for auc in (0, 0.3, 0.5, 0.9, 1)
        for events, others in ((1, 1), (4, 30), (30, 4), (5000, 95000))
    ]
    expected = json.dumps({"cases": cases, "intervals": intervals}, separators=(",", ":"))
    save_file(tensors, Path(__file__).with_suffix(".safetensors"), {"expected": expected})


if __name__ == "__main__":
    main()
