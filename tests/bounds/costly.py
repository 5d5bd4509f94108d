"""Requests that are small to send and costly to answer, for the tests here and for the soak."""

import numpy as np
from hypothesis import strategies as st

from scorewell.services.splits.kinds import SPLITTERS
from tests.helpers import METRICS

CLASSES = "/metrics/classification"
_RNG = np.random.default_rng(0)
_TRUE = _RNG.integers(0, 2, 40)
_SIZES = np.arange(1, 301)
_SEARCH = {"estimator": {"name": "GaussianNB"}}

MANY_MODELS = {
    "y_true": _TRUE,
    "models": {f"m{model}": {"y_score": _RNG.random(40).round(3)} for model in range(100)},
    "n_resamples": 100_000,
}
COSTLY = {
    "heavy clusters": (
        "/metrics/clustering",
        {"y_true": _SIZES, "y_pred": _SIZES // 2, "sample_weight": 20_000 * _SIZES},
    ),
    "many labels": (CLASSES, {"y_true": _RNG.integers(0, 2, (4, 25_000)), "y_score": _RNG.integers(0, 9, (4, 25_000))}),
    "many bins": (
        CLASSES,
        {"y_true": _TRUE[:6], "y_score": _RNG.random(6), "metrics": ["expected_calibration_error"]}
        | {"n_bins": 10_000, "n_resamples": 100_000, "confidence": 0.95},
    ),
    "a key for each record": (
        "/search?dry_run=true",
        _SEARCH | {"X": [{f"k{row}": 1} for row in range(8000)], "y": [0, 1] * 4000},
    ),
    "many shuffles": (
        "/search?dry_run=true",
        _SEARCH | {"X": [[0]] * 20_000, "y": [0, 1] * 10_000, "cv": {"strategy": "shuffle_split", "n_splits": 10_000}},
    ),
    "many matrices": (
        "/compare",
        {"y_true": [0, 1, 2], "models": {f"m{model}": {"y_pred": [0, 1, model % 3]} for model in range(30)}}
        | {"labels": list(range(2000)), "normalize": "true"},
    ),
}
_MANY = np.arange(20_000)
ALSO_COSTLY = {
    "a class for each record": (CLASSES, {"y_true": [0, 1] * 4000, "y_score": [{f"k{row}": 1} for row in range(8000)]}),
    "a million bad names": (CLASSES, {"y_true": [0], "y_pred": [0], "metrics": [1] * 10**6}),
    "many groups": ("/splits", {"cv": {"strategy": "stratified_group_kfold"}, "y": _MANY % 2, "groups": _MANY}),
    "classes in groups": ("/splits", {"cv": {"strategy": "stratified_group_kfold"}, "y": _MANY // 5, "groups": _MANY}),
    "classes in folds": (
        "/splits",
        {"cv": {"strategy": "stratified_kfold", "n_splits": 10_000}, "y": np.append(_MANY, _MANY[:10_000] * 0)}
        | {"format": "fold_ids"},
    ),
}


def extreme(*values):
    return st.sampled_from(values)


def options(**choices):
    return st.fixed_dictionaries({}, optional=choices)


@st.composite
def evaluations(draw):
    rng, task = (
        np.random.default_rng(draw(st.integers(0, 9))),
        draw(extreme("binary", "multiclass", "multilabel", "regression")),
    )
    is_wide = task != "binary" and draw(st.booleans())
    n_rows, width = draw(extreme((3, 5000), (30, 500)) if is_wide else extreme((6, 3), (40, 3), (3000, 3)))
    shape = {"binary": (n_rows,), "regression": (n_rows, width) if is_wide else (n_rows,)}.get(task, (n_rows, width))

    def model():
        return {"y_pred" if task == "regression" else "y_score": rng.integers(0, 10, shape) / 10}

    body = {"y_true": rng.integers(0, width, n_rows) if task == "multiclass" else rng.integers(0, 2, shape)}
    names = [name for name, metric in METRICS.items() if task in metric.tasks]
    body["metrics"] = draw(st.just(names) | st.lists(st.sampled_from(names), min_size=1, max_size=3, unique=True))
    rows = np.arange(n_rows)
    body |= draw(
        options(sample_weight=extreme(rows + 1, 10.0 ** (rows % 9)), slices=extreme({"a": rows}, {"a": rows % 2}))
    )
    if task != "regression":
        body |= draw(options(curves=st.just(["roc", "precision_recall", "det", "gain", "lift", "calibration"])))
        body |= draw(options(max_points=extreme(None, 10**9)))
    if "expected_calibration_error" in body["metrics"]:
        body["n_bins"] = 10_000
    if task == "multiclass":
        body |= {"labels": list(range(width))} | draw(options(normalize=st.just("true")))
    path = draw(extreme("/metrics", "/metrics", "/compare", "/gate"))
    if path != "/metrics" or draw(st.booleans()):
        body |= {"confidence": 0.999, "n_resamples": draw(extreme(100, 100_000))} | draw(
            options(groups=st.just(rows // 2))
        )
    family = "regression" if task == "regression" else "classification"
    if path == "/compare":
        n_models = min(draw(extreme(2, 100)), max(30_000 // int(np.prod(shape)), 2))
        body |= {"task": family, "models": {f"m{number}": model() for number in range(n_models)}}
    elif path == "/gate":
        rule = {"metric": body["metrics"][0], "min": 0.5, "per_slice": "slices" in body}
        body |= model() | {"task": family, "rules": [rule] * draw(extreme(1, 1000))}
    else:
        path, body = f"/metrics/{family}", body | model()
    return f"{path}?format={draw(extreme('json', 'json', 'text', 'html'))}", body


@st.composite
def splits(draw):
    strategy, n_rows = draw(extreme(*SPLITTERS)), draw(extreme(20, 10_000))
    takes = SPLITTERS[strategy].defaults
    counts = {"n_splits": extreme(2, n_rows // 2, 100_000), "n_repeats": extreme(1, 50_000), "p": extreme(1, 5)}
    cv = {"strategy": strategy} | {
        name: draw(choice) for name, choice in (counts | {"n_groups": extreme(2)}).items() if name in takes
    }
    rows = np.arange(n_rows)
    body = {"cv": cv | ({"test_fold": rows} if "test_fold" in takes else {}), "y": rows % 2}
    body |= {"groups": rows // 2} if SPLITTERS[strategy].grouped else {}
    path = draw(extreme("/splits", "/plots/splits", "/search?dry_run=true"))
    if path.startswith("/search"):
        grid = {"var_smoothing": {"distribution": "uniform", "low": 0, "high": 1}}
        return path, body | _SEARCH | {"X": rows[:, None] % 7} | draw(
            extreme({}, {"param_grid": grid, "n_iter": 100_000})
        )
    if draw(st.booleans()) and not (SPLITTERS[strategy].grouped or SPLITTERS[strategy].stratified):
        return path, {"cv": cv, "n_samples": draw(extreme(10**6, 10**7, 10**9))}
    return path, body


@st.composite
def others(draw):
    rows = np.arange(draw(extreme(10, 10_000)))
    constraints = [{"metric": "matthews_corrcoef", "min": -1}] * 100
    classes = {"y_true": rows % 2000, "y_pred": rows * 7 % 2000}
    return draw(
        extreme(
            ("/metrics/clustering", {"y_true": rows, "y_pred": rows // 2, "sample_weight": rows * 99 + 1}),
            (
                "/thresholds",
                {"y_true": rows % 2, "y_score": rows, "maximize": "f1", "cv": 100, "subject_to": constraints},
            ),
            ("/plots/confusion_matrix?format=png", classes),
            (f"{CLASSES}?format=html", classes),
            (CLASSES, {"y_true": [[f"a{row}"] for row in rows], "y_pred": [[f"a{row}", "b"] for row in rows]}),
        )
    )


SMALL_AND_EXTREME = st.one_of(evaluations(), evaluations(), splits(), others())
