"""The history that `where` or a join left out. They choose which forecasts are scored, and no scale should change."""

from collections.abc import Sequence

import numpy as np

from scorewell.schemas.forecast import ForecastRequest
from scorewell.services.errors import Invalid
from scorewell.services.families.forecast.history import History
from scorewell.services.families.forecast.outputs import Outputs
from scorewell.services.families.forecast.timetable import Timetable
from scorewell.services.inputs.arrays import Floats, Indices, Mask
from scorewell.services.inputs.source import Source

_ONLY_KEPT_ROWS = (
    "The history is only what where and the joins kept, since the table of y_true does not by itself give one value "
    "for each series and time. To keep the whole history, name every column that tells the series apart in series."
)


class _WholeTables:
    def __init__(self, request: ForecastRequest, source: Source) -> None:
        assert source.table is not None
        self._source, self._tables = source, source.table.whole_tables
        keys = {field: source.columns_of(request, field) for field in ("series", "time")}
        self._keys = {name for names in keys.values() for name in names}
        # A table of one side must not find columns by their usual names that the request does not use.
        fields = {field: names[0] if len(names) == 1 else names or None for field, names in keys.items()}
        self._request = request.model_copy(update=fields)
        self._timetables: dict[int, Timetable] = {}

    def read(self, column: str) -> tuple[Timetable, Floats] | None:
        """A column with the series and the times of its own table, sorted. None if that table lacks those."""
        for number, table in enumerate(self._tables):
            if {column, *self._keys} <= set(table.names):
                source = Source(self._source.limits, table)
                if number not in self._timetables:
                    self._timetables[number] = Timetable.read(self._request, source)
                found = source.required_column(self._request.model_copy(update={"y_true": column}), "y_true")
                return self._timetables[number], self._timetables[number].sorted(found.numbers())
        return None


def _codes_among(names: Sequence[object], wanted: Sequence[object]) -> Indices:
    """For each of `names`, its position in `wanted`, or one past the last."""
    position = {name: code for code, name in enumerate(wanted)}
    return np.array([position.get(name, len(wanted)) for name in names])


def _first_forecasts(forecasts: Timetable, is_given: Mask, actuals: Timetable) -> Indices:
    """For each series of `actuals`, the position among its times at which these forecasts start."""
    positions = actuals.times.distinct.search_sorted(forecasts.times.distinct).to_numpy()
    never = len(actuals.times.distinct)
    starts = np.append(positions, never)[forecasts.first_times(is_given)]
    return np.append(starts, never)[_codes_among(actuals.names, forecasts.names)]


def _history(
    tables: _WholeTables, column: str, kept: Timetable, forecasts: Sequence[Outputs], season: int
) -> History | None:
    found = tables.read(column)
    if found is None:
        return None
    actuals, values = found
    by_model = []
    for forecast in forecasts:
        starts = [_first_forecasts(kept, kept.sorted(forecast.is_given), actuals)]
        if (whole := tables.read(forecast.place.columns[0])) is not None:
            timetable, offered = whole
            starts.append(_first_forecasts(timetable, ~np.isnan(offered), actuals))
        by_model.append(np.minimum.reduce(starts))
    series = actuals.for_each_row(_codes_among(actuals.names, kept.names))
    is_before = actuals.time < actuals.for_each_row(np.maximum.reduce(by_model))
    past = np.flatnonzero(is_before & ~np.isnan(values) & (series < len(kept.names)))
    series, time = series[past], actuals.time[past]
    is_in_order = (np.diff(series) > 0) | ((np.diff(series) == 0) & (np.diff(time) > 0))
    return History(len(kept.names), actuals.times, season, series, time, values[past]) if is_in_order.all() else None


def unfiltered_history(
    request: ForecastRequest, source: Source, kept: Timetable, forecasts: Sequence[Outputs]
) -> History | None:
    """None where the rows that were kept are all there is to go by."""
    if source.table is None or not source.table.whole_tables:
        return None
    (column,) = source.columns_of(request, "y_true")
    try:
        history = _history(_WholeTables(request, source), column, kept, forecasts, request.season)
    except Invalid:
        # `where` may be there to leave out the rows that cannot be read.
        history = None
    if history is None:
        source.notes.add("history_filtered", _ONLY_KEPT_ROWS, "mase", "rmsse")
    return history
