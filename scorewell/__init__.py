"""Scorewell in your own process.

result = scorewell.classification(y_true, y_score=scores, confidence=0.95)
result["metrics"]["roc_auc"]
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Client",
    "JobFailed",
    "Plot",
    "Problem",
    "Result",
    "SearchResult",
    "classification",
    "clustering",
    "compare",
    "forecast",
    "gate",
    "ranking",
    "regression",
    "search",
    "splits",
    "thresholds",
]

if TYPE_CHECKING:
    from scorewell.app.python import (
        classification,
        clustering,
        compare,
        forecast,
        gate,
        ranking,
        regression,
        search,
        splits,
        thresholds,
    )
    from scorewell.client import Client, JobFailed, Plot, Problem, Result, SearchResult
else:
    # Every worker and every command imports this package, so a name is loaded when it is first used.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        is_class = name[0].isupper()
        value = getattr(import_module("scorewell.client" if is_class else "scorewell.app.python"), name)
        globals()[name] = value
        return value

    def __dir__():
        return __all__
