"""Every entry of the metric table against its oracle."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

from scorewell.services.families.table import family_of_task
from scorewell.services.training.scoring import SCORES
from tests.contracts.oracles import ORACLES, WHOLE_WEIGHTS, Case
from tests.helpers import METRICS, bundle, close

OPTION_VALUES = {
    "zero_division": [0, 1, "exclude"],
    "beta": [0.0, 0.5, 2.0],
    "k": [1, 2, 3],
    "max_fpr": [0.1, 0.5, 1.0],
    "kappa_weights": ["linear", "quadratic"],
    "n_bins": [1, 4],
    "alpha": [0.1, 0.5, 0.75],
    "power": [-1.0, 0.0, 1.0, 1.5, 2.0, 3.0],
}
EVERY_METRIC = [(metric.name, task) for metric in METRICS.values() for task in metric.tasks if task != "forecast"]


@st.composite
def cases(draw, metric, task):
    rng, n = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.sampled_from([40, 12, 5, 3, 2, 1]))
    weights = [None, rng.integers(1, 4, n).astype(float)]
    if metric.name not in WHOLE_WEIGHTS:
        weights.append(rng.lognormal(0, 2, n) * draw(st.sampled_from([1, 1e-6, 1e30])))
    weight = draw(st.sampled_from(weights))
    choices = {name: st.sampled_from(OPTION_VALUES[name]) for name in metric.options if name in OPTION_VALUES}
    options, tied = draw(st.fixed_dictionaries({}, optional=choices)), draw(st.booleans())
    if task == "regression":
        shape = draw(st.sampled_from([(n,), (n, 2)]))
        # Far from zero, scikit-learn's own deviances lose more than 1e-9 to cancellation.
        far = 50 if "deviance" in metric.name or "power" in metric.options else 1e6
        scale, offset = draw(st.sampled_from([(1, 5), (1, 0), (1e-7, 0), (1e40, 1e41), (1, far)]))
        true, pred = (offset + scale * (rng.integers(0, 4, shape) if tied else rng.normal(size=shape)) for _ in "tp")
        return Case(task, true.astype(float), pred.astype(float), None, weight, None, options)
    size = 2 if task == "binary" else draw(st.integers(3, 5))
    shape = (n, size) if task == "multilabel" else (n,)
    shares = rng.dirichlet(np.full(2 if task == "multilabel" else size, 2.0))
    true, pred = (rng.choice(len(shares), shape, p=shares) for _ in "tp")
    score = rng.integers(1, 5, (n, size)) / 4 if tied else rng.random((n, size))
    if task != "multilabel":
        score /= score.sum(1, keepdims=True)
    # One label a row, with scores that add up to 1, is a multiclass model's output.
    assume(task != "multilabel" or (true.sum(1) != 1).any() or (abs(score.sum(1) - 1) > 0.05).any())
    if metric.needs == "scores" and metric.name != "top_k_accuracy":
        score = (score - draw(st.sampled_from([0, 0.4]))) * draw(st.sampled_from([1, 1e-300, 1e200]))
    return Case(task, true, pred, score[:, 1] if task == "binary" else score, weight, list(range(size)), options)


def ours(metric, case, rename=lambda labels: labels):
    body = {"y_true": case.true, "y_pred": case.pred, "sample_weight": case.weight}
    family = family_of_task(case.task).name
    if family == "classification":
        body |= {"y_score": case.score, "labels": rename(np.array(case.labels)), "curves": []}
    if case.task not in ("multilabel", "regression"):
        body |= {"y_true": rename(case.true), "y_pred": rename(case.pred)}
    if case.task == "binary":
        # The predictions are drawn apart from the scores, so a few may look like those of a confidence.
        body |= {"pos_label": rename(np.array([1]))[0], "score_of": "pos_label"}
    reply = bundle(family, metrics=[metric.name], **body, **case.options)
    value = reply["metrics"][metric.name]
    assert value is not None or any(metric.name in note["metrics"] for note in reply["notes"])
    return value


def test_every_metric_has_an_oracle():
    assert ORACLES.keys() == METRICS.keys()


def test_every_scorer_name_is_a_score():
    assert set(sk.get_scorer_names()) <= SCORES.keys()


@pytest.mark.parametrize(("name", "task"), EVERY_METRIC)
@given(data=st.data())
def test_equals_its_oracle(name, task, data):
    case = data.draw(cases(METRICS[name], task))
    try:
        with np.errstate(all="ignore"):
            expected = float(ORACLES[name](case))
    except ValueError:
        expected = math.nan
    assert ours(METRICS[name], case) == (close(expected) if math.isfinite(expected) else None)


@pytest.mark.parametrize(("name", "task"), EVERY_METRIC)
@settings(max_examples=8)
@given(data=st.data())
def test_ignores_row_order_label_type_and_rows_without_weight(name, task, data):
    metric = METRICS[name]
    case = data.draw(cases(metric, task))
    expected = ours(metric, case)
    expected = None if expected is None else close(expected)
    n = len(case.true)
    rows = np.append(np.random.default_rng(n).permutation(n), 0)
    weight = np.append((np.ones(n) if case.weight is None else case.weight)[rows[:-1]], 0)
    score = None if case.score is None else case.score[rows]
    shuffled = replace(
        case, true=case.true[rows], pred=case.pred[np.append(rows[:-1], n - 1)], score=score, weight=weight
    )
    assert ours(metric, shuffled) == expected
    assert ours(metric, case, lambda labels: np.array(list("zyxwv"))[labels]) == expected
    assert ours(metric, case, lambda labels: labels + 2**62) == expected


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("decimals", [1, 3, 16])
def test_curves_equal_scikit_learns(weighted, decimals):
    from sklearn.calibration import calibration_curve

    rng = np.random.default_rng(decimals)
    score = rng.random(3000).round(decimals)
    true, weight = (rng.random(3000) < score).astype(int), rng.random(3000) if weighted else None
    names = ["roc", "precision_recall", "det", "gain", "lift", "calibration"]
    curves = bundle(y_true=true, y_score=score, sample_weight=weight, curves=names, max_points=None)["curves"]

    def same(curve, keys, arrays):
        for key, array in zip(keys, arrays, strict=True):
            assert [math.inf if value is None else value for value in curves[curve][key]] == close(list(array))

    fpr, tpr, thresholds = sk.roc_curve(true, score, sample_weight=weight, drop_intermediate=False)
    same("roc", ("fpr", "tpr", "thresholds"), (fpr, tpr, thresholds))
    precision, recall, rising = sk.precision_recall_curve(true, score, sample_weight=weight)
    same("precision_recall", ("precision", "recall", "thresholds"), (precision, recall, [*rising, math.inf]))
    same("det", ("fpr", "fnr", "thresholds"), sk.det_curve(true, score, sample_weight=weight))
    prevalence = np.average(true, weights=weight)
    fraction = tpr * prevalence + fpr * (1 - prevalence)
    same("gain", ("fraction", "gain"), (fraction, tpr))
    same("lift", ("fraction", "lift"), (fraction[1:], tpr[1:] / fraction[1:]))
    if not weighted:
        same("calibration", ("prob_true", "prob_pred"), calibration_curve(true, score, n_bins=10))


@pytest.mark.parametrize("prevalence", [0.5, 0.002])
@pytest.mark.parametrize("max_points", [2, 50, 1000])
def test_thinned_curves_keep_true_points_and_their_shape(prevalence, max_points):
    rng = np.random.default_rng(0)
    true = rng.random(50_000) < prevalence
    score = rng.normal(size=len(true)) + 2 * true
    reply = bundle(y_true=true, y_score=score, max_points=max_points)
    roc = reply["curves"]["roc"]
    fpr, tpr, thresholds = sk.roc_curve(true, score, drop_intermediate=False)
    at = np.searchsorted(-thresholds, [-math.inf if value is None else -value for value in roc["thresholds"]])
    assert (roc["fpr"], roc["tpr"]) == (close(list(fpr[at])), close(list(tpr[at])))
    assert (at[0], at[-1]) == (0, len(fpr) - 1)
    assert max(len(at), len(reply["curves"]["precision_recall"]["recall"])) <= max_points
    assert roc["area"] == close(sk.auc(fpr, tpr))
    assert np.trapezoid(roc["tpr"], roc["fpr"]) == pytest.approx(roc["area"], abs=1 / max_points)


def test_multiclass_roc_curves():
    rng = np.random.default_rng(1)
    true = rng.integers(0, 3, 60)
    one_hot = np.eye(3)[true]
    score = rng.normal(size=(60, 3)) + one_hot
    reply = bundle(y_true=true, y_score=score)
    each = [sk.roc_curve(one_hot[:, i], score[:, i], drop_intermediate=False) for i in range(3)]
    for entry, (fpr, tpr, _) in zip(reply["per_class"], each, strict=True):
        assert (entry["roc"]["tpr"], entry["roc_auc"]) == (close(list(tpr)), close(sk.auc(fpr, tpr)))
    assert reply["curves"]["roc_micro"]["area"] == close(sk.roc_auc_score(one_hot, score, average="micro"))
    grid = np.unique(np.concatenate([fpr for fpr, *_ in each]))
    mean = np.mean([np.interp(grid, fpr, tpr) for fpr, tpr, _ in each], axis=0)
    macro = reply["curves"]["roc_macro"]
    assert (macro["fpr"], macro["tpr"], macro["area"]) == (
        close(list(grid)),
        close(list(mean)),
        close(sk.auc(grid, mean)),
    )


@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
def test_matrix_and_classes_follow_labels(normalize):
    rng, labels = np.random.default_rng(2), [7, 3, 99, 5]
    true, pred, weight = rng.choice([3, 5, 7], 50), rng.choice([3, 5], 50), rng.random(50)
    reply = bundle(y_true=true, y_pred=pred, sample_weight=weight, labels=labels, normalize=normalize)
    expected = sk.confusion_matrix(true, pred, labels=labels, sample_weight=weight, normalize=normalize)
    assert np.array(reply["confusion_matrix"]) == close(expected)
    report = sk.precision_recall_fscore_support(true, pred, labels=labels, sample_weight=weight, zero_division=0)
    for key, values in zip(("precision", "recall", "f1", "support"), report, strict=True):
        assert [entry[key] for entry in reply["per_class"]] == close(list(values))


def test_multilabel_matrices():
    true, pred = np.random.default_rng(3).integers(0, 2, (2, 30, 4))
    reply = bundle(y_true=true, y_pred=pred)
    assert reply["multilabel_confusion_matrix"] == sk.multilabel_confusion_matrix(true, pred).tolist()


def test_adjusted_mutual_information_on_many_rows():
    rng = np.random.default_rng(4)
    true = rng.integers(0, 12, 30_000)
    pred = np.where(rng.random(30_000) < 0.3, true, rng.integers(0, 40, 30_000))
    value = bundle("clustering", y_true=true, y_pred=pred)["metrics"]["adjusted_mutual_info_score"]
    assert value == close(sk.adjusted_mutual_info_score(true, pred))
