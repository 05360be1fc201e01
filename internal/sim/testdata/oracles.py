"""Writes oracles.csv, a generated table, and oracles.json, what XGBoost, scikit-learn and statsmodels make of it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import xgboost
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

ROWS, NUMBERS, FITTED_ROWS = 400, ["a", "b", "c", "d"], 20


def make_table() -> pd.DataFrame:
    """Columns have so few values that each has its own bin in every tool."""
    random = np.random.default_rng(1)
    a, b, c, d = (random.integers(0, values, ROWS) for values in (8, 6, 5, 7))
    colour = random.choice(["red", "green", "blue", ""], ROWS, p=[0.45, 0.25, 0.2, 0.1])
    signal = 0.5 * a - 0.6 * b + 0.3 * c * (d > 2) + 0.8 * (colour == "blue") - 0.7 * (colour == "")
    table = pd.DataFrame({"a": a, "b": b / 4 - 1, "c": c * 100, "d": d - 3, "colour": colour})
    table["b"] = table["b"].mask(random.random(ROWS) < 0.15)
    table["d"] = table["d"].mask(random.random(ROWS) < 0.3 * (signal > 1))
    table["binary"] = (signal + random.logistic(size=ROWS) > 1).astype(int)
    table["multiclass"] = np.digitize(signal + random.logistic(size=ROWS), [0, 2])
    table["regression"] = np.round(16 * (10 + signal + random.normal(size=ROWS))) / 16  # exact in float32
    return table


TABLE = make_table()


def rounded(values: object) -> list[float]:
    return [float(f"{value:.9g}") for value in np.ravel(np.asarray(values, dtype=float))]


def node(column: str, rows: np.ndarray, leaf: object = ()) -> dict[str, object]:
    """The sum of the rows' numbers stands for the rows, whatever threshold parts them."""
    return {"column": column, "rows": len(rows), "row_sum": int(rows.sum()), "leaf": rounded(leaf)}


def ordered(left: list[dict[str, object]], right: list[dict[str, object]], first_goes_left: bool) -> list[dict[str, object]]:
    """The child with the node's first row comes first, since tools differ in which side is left."""
    return left + right if first_goes_left else right + left


def boosted_nodes(tree: dict[str, Any], at: int, rows: np.ndarray) -> list[dict[str, object]]:
    if tree["left_children"][at] < 0:
        return [node("", rows, tree["split_conditions"][at])]
    column = NUMBERS[tree["split_indices"][at]]
    values = TABLE[column].to_numpy(dtype=np.float32)[rows]
    left = np.where(np.isnan(values), bool(tree["default_left"][at]), values < tree["split_conditions"][at])
    children = (
        boosted_nodes(tree, tree["left_children"][at], rows[left]),
        boosted_nodes(tree, tree["right_children"][at], rows[~left]),
    )
    return [node(column, rows), *ordered(*children, left[0])]


def boost(task: str, penalty: float, gamma: float, least: float) -> dict[str, object]:
    labels = TABLE[task].to_numpy()
    settings = {"max_depth": 3, "eta": 0.3, "lambda": penalty, "gamma": gamma, "min_child_weight": least, "tree_method": "hist"}
    if task == "multiclass":
        settings |= {"objective": "multi:softprob", "num_class": 3}
        prior = np.tile(np.log(np.bincount(labels) / ROWS), (ROWS, 1))
    elif task == "binary":
        settings["objective"], prior = "binary:logistic", np.full(ROWS, np.log(labels.mean() / (1 - labels.mean())))
    else:
        prior = np.full(ROWS, labels.mean())
    model = xgboost.train(settings, xgboost.DMatrix(TABLE[NUMBERS], labels, base_margin=prior), 2)
    trees = json.loads(model.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    return {
        "label": task,
        "model": f"type: boost, trees: 2, learning_rate: 0.3, lambda: {penalty}, gamma: {gamma}, min_child_weight: {least}",
        "nodes": [each for tree in trees for each in boosted_nodes(tree, 0, np.arange(ROWS))],
    }


def forest(task: str, criterion: str) -> dict[str, object]:
    inputs, settings = TABLE[NUMBERS].to_numpy(dtype=np.float32), {"max_depth": 3, "min_samples_leaf": 4, "random_state": 0}
    model = DecisionTreeRegressor(**settings) if task == "regression" else DecisionTreeClassifier(criterion=criterion, **settings)
    tree, reaches = model.fit(inputs, TABLE[task]).tree_, model.decision_path(inputs).toarray().T
    base = TABLE[task].mean() if task == "regression" else 0

    def nodes(at: int) -> list[dict[str, object]]:
        rows, left = np.flatnonzero(reaches[at]), tree.children_left[at]
        if left < 0:
            return [node("", rows, tree.value[at] - base)]
        return [
            node(NUMBERS[tree.feature[at]], rows),
            *ordered(nodes(left), nodes(tree.children_right[at]), reaches[left, rows[0]]),
        ]

    return {
        "label": task,
        "model": f"type: forest, trees: 1, min_leaf_rows: 4, bootstrap: false, features_per_split: all, criterion: {criterion}",
        "nodes": nodes(0),
    }


def regression(task: str) -> dict[str, object]:
    terms = TABLE[NUMBERS].fillna(TABLE[NUMBERS].mean()).assign(**{"(intercept)": 1.0})
    for value in ("green", "blue", ""):
        terms[f"colour={value or '(missing)'}"] = 1.0 * (TABLE["colour"] == value)
    if task == "regression":
        fit = sm.OLS(TABLE[task], terms).fit()
    else:
        fit = {"binary": sm.Logit, "multiclass": sm.MNLogit}[task](TABLE[task], terms).fit(tol=1e-12, disp=False)
    by_class = [np.asarray(figures).T.ravel() for figures in (fit.params, fit.bse, fit.pvalues)]
    figures = np.column_stack([*by_class, np.asarray(fit.conf_int()).reshape(-1, 2)])
    names = [f"{prefix}{term}" for prefix in (["1", "2"] if task == "multiclass" else [""]) for term in terms]
    fitted = fit.predict()[:FITTED_ROWS]
    return {
        "label": task,
        "terms": {name: rounded(row) for name, row in zip(names, figures, strict=True)},  # estimate, error, p, low, high
        "fitted": rounded(np.column_stack([1 - fitted, fitted]) if task == "binary" else fitted),
    }


def main() -> None:
    tasks = ["binary", "multiclass", "regression"]
    boosted = [boost(task, *settings) for task in tasks for settings in [(1, 0, 1), (5, 3, 8)]]
    forests = [
        forest("binary", "gini"),
        forest("multiclass", "gini"),
        forest("multiclass", "entropy"),
        forest("regression", "variance"),
    ]
    cases = {"trees": boosted + forests, "regressions": [regression(task) for task in tasks]}
    here = Path(__file__).parent
    TABLE.to_csv(here / "oracles.csv", index=False, float_format="%g")
    (here / "oracles.json").write_text(json.dumps(cases, separators=(",", ":")).replace('{"label"', '\n{"label"') + "\n")


if __name__ == "__main__":
    main()
