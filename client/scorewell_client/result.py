"""A reply as a dict that people can also read, tabulate and plot."""

import html
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal, Unpack

from . import plots
from .arguments import Array, PredictArguments, spelt_out
from .encoding import parquet_frame
from .errors import Problem
from .fields import Body
from .origins import Origin, Unavailable
from .plots import Plot
from .summaries import summary, view_of
from .translation import Translation

ReportFormat = Literal["html", "markdown", "text"]

# The frame keeps the page's styles and the notebook's apart. Nothing runs inside it; the notebook fits its height.
_FRAME = (
    '<iframe title="Scorewell report" sandbox="allow-same-origin" srcdoc="{page}" '
    'style="width: 100%; height: 600px; border: 0; background: #fff" '
    'onload="const page = this.contentDocument.documentElement; '
    "new ResizeObserver(() => this.style.height = page.offsetHeight + 1 + 'px').observe(page)\"></iframe>"
)
_TRUSTED_TYPES = (
    "scorewell.steps.",
    *("sklearn.", "numpy.", "scipy.", "lightgbm.", "xgboost."),
    *("functools.partial", "collections.OrderedDict", "collections.defaultdict", "builtins.bytearray"),
)


class Result(dict[str, Any]):
    """The reply, as a dict. It prints as a summary, and a notebook shows its report. `dict(result)` shows all."""

    def __init__(self, reply: Any = (), origin: Origin | None = None) -> None:
        super().__init__(reply)
        self._origin = origin or Origin()

    def to_frame(self, table: str | None = None) -> Any:
        """The main table, or one such as "slices", "changes" or "roc". It is pandas' if that is installed."""
        tables = view_of(self).tables(self)
        if table is not None and table not in tables:
            raise ValueError(f"This result has no table called {table!r}. It has {', '.join(tables)}.")
        columns = tables[table or next(iter(tables))]()
        if find_spec("pandas"):
            return import_module("pandas").DataFrame(columns)
        if find_spec("polars"):
            return import_module("polars").DataFrame({name: _of_one_type(cells) for name, cells in columns.items()})
        raise ImportError("to_frame() needs pandas or polars.")

    def plot(self, kind: str | None = None) -> Plot:
        """The usual plot, or one such as "precision_recall", "over_time", "confusion_matrix" or "residuals"."""
        kind = plots.chosen(kind, plots.kinds_of(self))
        return Plot(kind, partial(self._origin.plot, kind, request=partial(plots.plot_request, kind, self)))

    def report(self, format: ReportFormat = "html") -> str:
        """The whole report. As HTML it is one page that needs no other file."""
        if format not in ("html", "markdown", "text"):
            raise ValueError(f'A report is "html", "markdown" or "text", and not {format!r}.')
        return self._origin.report(format)

    def __repr__(self) -> str:
        try:
            return summary(self)
        except (KeyError, TypeError):
            # The caller has taken parts out.
            return super().__repr__()

    def _repr_html_(self) -> str | None:
        """None makes a notebook show the summary."""
        try:
            return _FRAME.format(page=html.escape(self.report()))
        except (Unavailable, Problem):
            return None


class SearchResult(Result):
    """A search's job, with the way to its winner."""

    def __init__(self, reply: Any = (), origin: Origin | None = None, translation: Translation | None = None) -> None:
        self._translation = translation or Translation()
        super().__init__(self._translation.job(dict(reply)), origin)

    @property
    def best_params(self) -> Body:
        """The winner's values as they stood in the grid, ready for `set_params`. The dict has their JSON forms."""
        best = (self["result"] or {}).get("best_params")
        if best is None:
            raise ValueError(f"The search is {self['status']}, and has no winner.")
        return {key: self._translation.own_value(key, form) for key, form in best.items()}

    def model(self) -> Any:
        """The winner as a scikit-learn pipeline, fitted on all rows. A client needs skops to load it."""
        skops, packed = import_module("skops.io"), self._origin.model_file()
        trusted = [name for name in skops.get_untrusted_types(data=packed) if name.startswith(_TRUSTED_TYPES)]
        pipeline = skops.loads(packed, trusted=trusted)
        # An inner pipeline was opened, and the name of a step cannot hold two underscores.
        names = {name: own.replace("__", "-") for name, own in self._translation.steps.items()}
        renamed = [(names.get(name, name), step) for name, step in pipeline.steps]
        if len(dict(renamed)) == len(renamed):
            pipeline.steps = renamed
        return pipeline

    @spelt_out
    def predict(self, X: Array = None, **fields: Unpack[PredictArguments]) -> Result:
        """The winner's `y_pred` and `y_score` for new rows. A data frame's columns are matched by name."""
        return Result(self._origin.predict({**self._translation.new_rows(X), **fields}))

    def predictions(self) -> Result:
        """The winner's out-of-fold predictions, as arguments for the other calls. Needs `return_predictions`."""
        return Result(self._origin.predictions())

    def prediction_table(self) -> Any:
        """Those predictions as a data frame, with their rows, their folds and the other columns of the search."""
        return parquet_frame(self._origin.prediction_file())

    def plot(self, kind: str | None = None) -> Plot:
        """The score against one of the grid's parameters, or else "importance" or "race". By default, the first."""
        kinds = plots.search_plots(self)
        kind = plots.chosen(kind, kinds)

        def draw(format: str) -> bytes:
            picture = self._origin.search_plot(kinds.index(kind), format)
            return self._translation.text(picture.decode(), html.escape).encode() if format == "svg" else picture

        return Plot(kind, draw)

    def report(self, format: ReportFormat = "html") -> str:
        return self._translation.text(super().report(format), html.escape if format == "html" else str)


def _of_one_type(cells: list[Any]) -> list[Any]:
    """A polars column cannot mix types, as the values of a grid or of several slices may."""
    types = set(map(type, cells)) - {type(None)}
    if len(types) <= 1 and types.isdisjoint({list, dict}):
        return cells
    convert = float if types == {int, float} else str
    return [None if cell is None else convert(cell) for cell in cells]
