"""The examples in /docs. Each succeeds as it stands."""

from typing import Any

Examples = dict[str, dict[str, Any]]

_TRUE = [0, 0, 1, 0, 1, 1, 0, 1, 0, 1, 0, 1]
_SCORE = [0.1, 0.3, 0.35, 0.2, 0.8, 0.9, 0.55, 0.7, 0.15, 0.65, 0.4, 0.95]

OVER_TIME: Examples = {
    "Recall by week, from counts": {
        "y_true": [1, 1, 0] * 4,
        "y_pred": [1, 0, 0] * 4,
        "sample_weight": [335, 165, 4500, 341, 159, 4500, 329, 171, 4500, 240, 260, 4500],
        "weights_are": "counts",
        "slices": {
            "day": {"column": [f"2026-03-{day:02}" for day in (2, 9, 16, 23) for _ in range(3)], "every": "week"}
        },
        "metrics": ["recall"],
        "confidence": 0.95,
    }
}
CLASSIFICATION: Examples = {
    "Binary, from scores": {"y_true": _TRUE, "y_score": _SCORE},
    "With intervals and slices": {
        "y_true": _TRUE,
        "y_score": _SCORE,
        "metrics": ["accuracy", "roc_auc"],
        "curves": [],
        "confidence": 0.95,
        "slices": {"country": ["DE"] * 6 + ["FR"] * 6},
    },
    "Three classes": {
        "y_true": ["cat", "dog", "owl", "dog", "cat", "owl"],
        "labels": ["cat", "dog", "owl"],
        "y_score": [
            [0.7, 0.2, 0.1],
            [0.2, 0.6, 0.2],
            [0.1, 0.2, 0.7],
            [0.5, 0.4, 0.1],
            [0.6, 0.3, 0.1],
            [0.2, 0.3, 0.5],
        ],
    },
}
REGRESSION: Examples = {"One output": {"y_true": [3, -0.5, 2, 7, 4.5], "y_pred": [2.5, 0, 2, 8, 4]}}
CLUSTERING: Examples = {"Three clusters": {"y_true": ["a", "a", "b", "b", "c", "c"], "y_pred": [0, 0, 1, 2, 2, 2]}}
RANKING: Examples = {
    "Two queries, and a relevant item that was not retrieved": {
        "query": ["tea", "tea", "tea", "jam", "jam", "jam"],
        "item": ["a", "b", "c", "a", "d", "e"],
        "y_true": [2, 0, 1, 0, 1, 1],
        "y_score": [0.9, 0.7, 0.4, 0.8, 0.6, None],
        "metrics": ["ndcg@10", "map", "mrr", "recall@2"],
    }
}
FORECAST: Examples = {
    "Two series, each with its history and two forecasts": {
        "series": ["tea"] * 6 + ["jam"] * 6,
        "time": [f"2026-{month:02}" for month in range(1, 7)] * 2,
        "y_true": [20, 24, 22, 26, 27, 25, 5, 4, 6, 5, 7, 9],
        "y_pred": [None, None, None, None, 26, 27, None, None, None, None, 6, 6],
        "y_lower": [None, None, None, None, 23, 23, None, None, None, None, 4, 4],
        "y_upper": [None, None, None, None, 29, 31, None, None, None, None, 8, 8],
        "level": 0.8,
    }
}
SPLITS: Examples = {
    "Stratified": {"cv": {"strategy": "stratified_kfold", "n_splits": 3}, "y": _TRUE},
    "Time series": {"cv": {"strategy": "time_series", "n_splits": 3, "gap": 1}, "n_samples": 12},
}
_OLD = [0.2, 0.6, 0.3, 0.1, 0.7, 0.45, 0.65, 0.8, 0.25, 0.5, 0.55, 0.9]
CURVES: Examples = {"Two models": {"y_true": _TRUE, "models": {"old": {"y_score": _OLD}, "new": {"y_score": _SCORE}}}}
_MODELS = CURVES["Two models"] | {"baseline": "old"}
COMPARE: Examples = {"Two models": _MODELS | {"metrics": ["roc_auc", "accuracy"], "curves": []}}
GATE: Examples = {
    "Too few rows to be sure": _MODELS
    | {"rules": [{"metric": "recall", "min": 0.8}, {"metric": "roc_auc", "max_degradation": 0.01}]},
    "A gap between countries": {
        "y_true": _TRUE,
        "y_score": _SCORE,
        "slices": {"country": ["DE"] * 6 + ["FR"] * 6},
        "rules": [{"metric": "selection_rate", "by": "country", "max_gap": 0.1}],
    },
}
THRESHOLDS: Examples = {
    "Most recall at a given precision": {
        "y_true": _TRUE,
        "y_score": _SCORE,
        "maximize": "recall",
        "subject_to": [{"metric": "precision", "min": 0.9}],
    },
    "Least cost": {"y_true": _TRUE, "y_score": _SCORE, "costs": {"false_positive": 1, "false_negative": 5}},
}
SEARCH: Examples = {
    "A grid": {
        "X": [[score, index % 3] for index, score in enumerate(_SCORE)],
        "y": _TRUE,
        "preprocessing": [{"name": "StandardScaler"}],
        "estimator": {"name": "LogisticRegression"},
        "param_grid": {"C": [0.1, 1, 10]},
        "scoring": ["neg_log_loss", "roc_auc"],
        "cv": 3,
        "return_predictions": True,
        "random_state": 0,
    },
    "Let Scorewell choose": {
        "X": [{"visits": row % 7, "plan": "basic" if row % 3 else "full"} for row in range(30)],
        "y": [int(row % 7 < 3 or row % 10 == 0) for row in range(30)],
        "auto": "classification",
        "time_budget_s": 10,
        "return_predictions": True,
    },
}
PREDICT: Examples = {"For the example search": {"X": [[0.25, 1], [0.85, 2]]}}
UPLOAD = "y_true,y_score\n" + "".join(f"{true},{score}\n" for true, score in zip(_TRUE, _SCORE, strict=True))
ROWS: Examples = {"Columns": {"columns": {"y_true": _TRUE, "y_score": _SCORE}}}
