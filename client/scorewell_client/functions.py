"""The calls that a client and `import scorewell` both have. Only the step that does the work differs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Unpack

from . import arguments
from .arguments import Array, Progress, SklearnObject, spelt_out
from .call import Call
from .errors import JobFailed
from .fields import given
from .result import Result, SearchResult
from .translation import Translation


class Functions(ABC):
    @abstractmethod
    def _compute(self, path: str, call: Call) -> Result:
        """What the endpoint at `path` answers."""

    @abstractmethod
    def _search(self, call: Call, translation: Translation, progress: Progress | None) -> SearchResult:
        """The job once it has ended, in whichever way."""

    @abstractmethod
    def _max_cells(self) -> int:
        """The limit of that name."""

    def _call(self, fields: Mapping[str, Any], **positional: Any) -> Call:
        return Call.of({**given(**positional), **fields}, self._max_cells)

    def _search_call(self, fields: Mapping[str, Any]) -> tuple[Call, Translation]:
        translation = Translation()
        call = self._call(translation.request(fields))
        # Only now, since the index of a frame has to order the rows first.
        if "X" in call.fields:
            call.fields["X"] = translation.features(call.fields["X"])
        return call, translation

    @spelt_out
    def classification(
        self,
        y_true: Array = None,
        y_pred: Array = None,
        y_score: Array = None,
        **fields: Unpack[arguments.ClassificationArguments],
    ) -> Result:
        """Metrics, the confusion matrix and curves of a binary, multiclass or multilabel classifier.

        Give predicted labels as `y_pred`, scores as `y_score`, or both. `metrics` chooses among the metrics,
        `confidence=0.95` adds intervals, and `slices={"sex": sex}` adds the metrics of each value.
        With `data`, `slices=[{"column": "ts", "every": "week"}]` gives weeks, and with `confidence` also `changes`.
        With `data`, which is a data frame or a file, the arrays are names of its columns.
        """
        return self._compute(
            "/metrics/classification", self._call(fields, y_true=y_true, y_pred=y_pred, y_score=y_score)
        )

    @spelt_out
    def regression(
        self, y_true: Array = None, y_pred: Array = None, **fields: Unpack[arguments.RegressionArguments]
    ) -> Result:
        """Errors of a regressor with one output or several.

        `metrics`, `confidence`, `slices` and `data` work as in `classification`.
        """
        return self._compute("/metrics/regression", self._call(fields, y_true=y_true, y_pred=y_pred))

    @spelt_out
    def clustering(
        self, y_true: Array = None, y_pred: Array = None, **fields: Unpack[arguments.ClusteringArguments]
    ) -> Result:
        """Agreement between the clusters in `y_pred` and the true classes. Their names need not match."""
        return self._compute("/metrics/clustering", self._call(fields, y_true=y_true, y_pred=y_pred))

    @spelt_out
    def ranking(
        self, y_true: Array = None, y_score: Array = None, **fields: Unpack[arguments.RankingArguments]
    ) -> Result:
        """NDCG, MAP, MRR, precision and recall of ranked lists, from one row for each item of each `query`.

        ranking(relevance, scores, query=queries, metrics=["ndcg@10"])
        ranking(data="run.txt", join="qrels.txt")

        A missing score is an item that was not retrieved. `confidence` and `slices` work as in `classification`.
        """
        return self._compute("/metrics/ranking", self._call(fields, y_true=y_true, y_score=y_score))

    @spelt_out
    def forecast(
        self, y_true: Array = None, y_pred: Array = None, **fields: Unpack[arguments.ForecastArguments]
    ) -> Result:
        """MASE, WAPE, bias and the errors of regression, from one row for each `time` of each `series`.

        forecast(data=actuals, join=forecasts, series="unique_id", time="ds", y_true="y", y_pred="ETS", season=12)

        The rows before a series' first forecast are its history. `y_lower`, `y_upper` and `level` add the coverage
        of prediction intervals. `confidence` and `slices` work as in `classification`.
        """
        return self._compute("/metrics/forecast", self._call(fields, y_true=y_true, y_pred=y_pred))

    @spelt_out
    def compare(self, **fields: Unpack[arguments.CompareArguments]) -> Result:
        """Paired differences between models on the same rows, with intervals and p-values.

        compare(y_true=y, models={"old": {"y_score": old}, "new": {"y_score": new}}, baseline="old")
        compare(task="ranking", data="qrels.txt", models={"old": {"data": "old.run"}, "new": {"data": "new.run"}})
        """
        return self._compute("/compare", self._call(fields))

    @spelt_out
    def gate(self, **fields: Unpack[arguments.GateArguments]) -> Result:
        """Passes a model only when the rows show that it meets every rule. The answer is `result["verdict"]`.

        gate(y_true=y, y_score=scores, rules=[{"metric": "recall", "min": 0.8}])
        """
        return self._compute("/gate", self._call(fields))

    @spelt_out
    def thresholds(self, **fields: Unpack[arguments.ThresholdsArguments]) -> Result:
        """The best threshold for a metric or for costs, and how that choice does on unseen rows.

        thresholds(y_true=y, y_score=scores, maximize="recall", subject_to=[{"metric": "precision", "min": 0.9}])
        """
        return self._compute("/thresholds", self._call(fields))

    @spelt_out
    def splits(self, cv: SklearnObject, **fields: Unpack[arguments.SplitsArguments]) -> Result:
        """Training and test indices. `cv` is a scikit-learn splitter, or a dict such as {"strategy": "kfold"}."""
        return self._compute("/splits", self._call(fields, cv=cv))

    @spelt_out
    def search(self, progress: Progress | None = None, **fields: Unpack[arguments.SearchArguments]) -> SearchResult:
        """Cross-validates an estimator, or each candidate of a grid, and refits the best.

        search(estimator=pipeline, param_grid={"svc__C": [0.1, 1, 10]}, X=X, y=y, cv=5, scoring="f1_macro")

        The arguments are those of `GridSearchCV`, and with `n_iter` of `RandomizedSearchCV`. `progress` is called
        with the finished and the total number of fits. Raises `JobFailed` unless the search succeeds.
        """
        call, translation = self._search_call(fields)
        with translation.problems():
            return succeeded(self._search(call, translation, progress))


def succeeded(job: SearchResult) -> SearchResult:
    if job["status"] != "succeeded":
        raise JobFailed(job)
    return job
