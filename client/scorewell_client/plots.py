"""A result's plots: which one to draw, what to ask for, and the picture itself."""

import os
from collections.abc import Callable
from pathlib import Path

from .fields import Body

CURVES = ("roc", "precision_recall", "calibration", "gain")
_OF_SEVERAL_MODELS = (*CURVES, "ranking", "forecast")
_OF_CLASSES = (*CURVES, "confusion_matrix")
KINDS_BY_TASK = {
    "binary": _OF_CLASSES,
    "multiclass": _OF_CLASSES,
    "multilabel": _OF_CLASSES,
    "regression": ("predicted_vs_actual", "residuals"),
    "ranking": ("ranking",),
    "forecast": ("forecast",),
}
# A plot refuses options that it has no use for, so it gets only these.
_ROW_FIELDS = ("dataset", "join", "where", "y_true", "y_pred", "y_score", "models", "sample_weight", "weights_are")
_CLASS_FIELDS = ("labels", "pos_label", "score_of", "threshold", "target_names", "average_over")
_NOT_OVER_TIME = ("rules", "baseline", "n_worst_rows")
_INTERVAL_FIELDS = ("groups", "n_resamples")
_OWN_FIELDS: dict[str, tuple[str, ...]] = {"calibration": ("n_bins",), "confusion_matrix": ("normalize",)}
_OWN_FIELDS["ranking"] = ("query", "item", "ties", "missing_queries", "metrics")
_OWN_FIELDS["forecast"] = ("time", "series", "season", "y_lower", "y_upper", "level", "missing_forecasts")


class Plot:
    """A picture. A notebook shows it, and `save` writes it to a file."""

    def __init__(self, kind: str, draw: Callable[[str], bytes]) -> None:
        self.kind, self._draw = kind, draw
        self.svg = draw("svg").decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """The name ends with .svg or .png."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".svg", ".png"):
            raise ValueError(f"A plot is saved as .svg or .png, and {os.fspath(path)} is neither.")
        Path(path).write_bytes(self.svg.encode() if suffix == ".svg" else self._draw("png"))

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<Plot of {self.kind}; save(path) writes it as .svg or .png>"


def chosen(kind: str | None, kinds: list[str]) -> str:
    if not kinds:
        raise ValueError("This result has nothing to plot.")
    if kind is not None and kind not in kinds:
        raise ValueError(f"This result has no plot called {kind!r}. It has {', '.join(kinds)}.")
    return kind or kinds[0]


def _bundles(reply: Body) -> list[Body]:
    return list(reply["models"].values()) if "models" in reply else [reply]


def _has_periods(bundle: Body) -> bool:
    # Only a report draws a clustering over time.
    return bundle.get("task") != "clustering" and any("every" in part for part in bundle.get("slices", ()))


def kinds_of(reply: Body) -> list[str]:
    """The usual one comes first."""
    if "n_splits" in reply:
        return ["splits"]
    if "cross_validated" in reply:
        return ["precision_recall", "roc", "gain", "calibration"]
    bundles = _bundles(reply)
    kinds = KINDS_BY_TASK.get(bundles[0].get("task", ""), ())
    if len(bundles) > 1:
        kinds = tuple(kind for kind in kinds if kind in _OF_SEVERAL_MODELS)
    asked = [name.removesuffix("_micro") for name in bundles[0].get("curves", ())]
    own = [kind for kind in dict.fromkeys([*asked, "confusion_matrix", *kinds]) if kind in kinds]
    return ["over_time", *own] if _has_periods(bundles[0]) else own


def search_plots(job: Body) -> list[str]:
    """Those of a search's report, in their order: the importance, the race, and each parameter that varies."""
    values: dict[str, set[str]] = {}
    for candidate in (job["result"] or {}).get("candidates", ()):
        if candidate["rank"]:
            for name, value in candidate["params"].items():
                values.setdefault(name, set()).add(repr(value))
    varied = [name for name, tried in values.items() if len(tried) > 1]
    kinds = ["race", *varied] if job["strategy"] == "race" and values else varied
    return ["importance", *kinds] if (job["result"] or {}).get("importance") else kinds


def with_seed(reply: Body, fields: Body) -> Body:
    """The request again, with the seed that was picked for it."""
    if "n_splits" in reply:
        # The reply's cv lacks only test_fold, which a fold count has no part in.
        given = fields["cv"] if isinstance(fields["cv"], dict) else {}
        return fields | {"cv": given | reply["cv"], "random_state": None}
    return fields | {"random_state": reply["random_state"]} if "random_state" in reply else fields


def _over_time_request(reply: Body, fields: Body) -> Body:
    """With all the metrics of the result, so that the plot marks the same changes."""
    first, *others = _bundles(reply)
    request = {name: value for name, value in with_seed(reply, fields).items() if name not in _NOT_OVER_TIME}
    return request | {
        "task": "classification" if "per_class" in first else first["task"],
        "metrics": [name for name in first["metrics"] if all(name in other["metrics"] for other in others)],
        "confidence": reply.get("confidence"),
    }


def plot_request(kind: str, reply: Body, fields: Body) -> Body:
    if kind == "over_time":
        return _over_time_request(reply, fields)
    if kind == "splits":
        return with_seed(reply, fields)
    wanted = [*_ROW_FIELDS, *_CLASS_FIELDS, *_OWN_FIELDS.get(kind, ())]
    sampling = {}
    if reply.get("confidence"):
        wanted += _INTERVAL_FIELDS
        sampling = {"confidence": reply["confidence"], "random_state": reply["random_state"]}
    request = {name: value for name, value in fields.items() if name in wanted} | sampling
    if kind not in _OF_SEVERAL_MODELS and "models" in request:
        (only_model,) = (request.pop("models") or {"": {}}).values()
        request |= only_model
    return request
