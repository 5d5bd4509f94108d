"""What a table's own columns say of the order of its rows in time."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from scorewell.schemas.base import Wire
from scorewell.schemas.splits import Cv
from scorewell.services.checkpoints import borrowed, checked
from scorewell.services.errors import Invalid, shown
from scorewell.services.files.dates import as_times
from scorewell.services.inputs.arrays import Indices
from scorewell.services.inputs.source import BYTES_PER_CELL
from scorewell.services.inputs.table import Table

# Numbers under such a name count as times.
_TIME_NAME = r"(?i)^(year|period|date|datetime|timestamp)$|[_ ](date|timestamp)$"
# These may come round again, as a month does. So they tell against the order only if they descend throughout.
_COUNTER_NAME = r"(?i)^(time|day|week|month|quarter)$"
_ORDERS_OF_DAY_AND_MONTH = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d")
# Rows are in order if they stand, on average, within this share of the table from their place: logs have jitter.
_JITTER = 0.01
# Where nearly all steps from one time to the next go one way, the rows were sorted.
_MOST_STEPS = 0.8
_CELLS_AT_ONCE = 2**22


def time_columns(columns: Iterable[pl.Series]) -> Iterator[pl.Series]:
    """Those that hold dates, or numbers that are named like times. Dates that can be read in two ways come twice."""
    for series in checked(columns):
        for times in _readings(series):
            if times is not None and times.drop_nulls().n_unique() > 1:
                yield times.alias(series.name)


def _readings(series: pl.Series) -> Iterator[pl.Series | None]:
    if series.dtype.is_numeric():
        counts_down = re.search(_COUNTER_NAME, series.name) and series.is_sorted(descending=True)
        if counts_down or re.search(_TIME_NAME, series.name):
            yield series
        return
    try:
        yield as_times(series)
    except Invalid:
        with_slashes = series.cast(pl.String).str.replace(r"(\d+)[-.](\d+)[-.]", "${1}/${2}/")
        for date_format in _ORDERS_OF_DAY_AND_MONTH:
            with suppress(Invalid):
                yield as_times(with_slashes, date_format)


def refuse_rows_out_of_order(request: Wire, cv: Cv, table: Table | None) -> None:
    """Without `time`, time_series takes the order of the rows on trust. An explicit null vouches for it."""
    if cv.strategy != "time_series" or "time" in request.model_fields_set or table is None:
        return
    faults = []
    for times in time_columns(_readable_columns(table)):
        places = times.drop_nulls().rank("dense").cast(pl.Int64).to_numpy()
        if _ascend(places):
            # The table's other dates, such as birthdays, may be in any order.
            return
        if disorder := _disorder(places, are_dates=times.dtype.is_temporal()):
            faults.append((times.name, disorder))
    if faults:
        name, disorder = faults[0]
        raise Invalid.at(
            "/time",
            f"time_series takes the rows as oldest first, but the times in column {shown(name)} {disorder}, so it "
            f"would train on the future. Set time to {shown(name)}. If the rows are oldest first, set time to null.",
        )


def _readable_columns(table: Table) -> Iterator[pl.Series]:
    """A few at a time. A column that nothing else uses may hold anything, and must not fail the request."""
    width = max(_CELLS_AT_ONCE // max(table.n_rows, 1), 1)
    batches = [table.names[first : first + width] for first in range(0, len(table.names), width)]
    while batches:
        names = batches.pop(0)
        with borrowed(BYTES_PER_CELL * table.n_rows * len(names)):
            try:
                frame = table.select(names)
            except Invalid:
                if len(names) > 1:
                    batches[:0] = [names[: len(names) // 2], names[len(names) // 2 :]]
                continue
        yield from frame


def _ascend(places: Indices) -> bool:
    distances = np.abs(np.argsort(places, kind="stable") - np.arange(len(places)))
    return bool(distances.mean() <= _JITTER * len(places))


def _disorder(places: Indices, *, are_dates: bool) -> str | None:
    steps = np.diff(places)
    n_up, n_down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if n_down >= _MOST_STEPS * (n_up + n_down):
        return "descend"
    if n_up >= _MOST_STEPS * (n_up + n_down):
        return "start again, as when rows are sorted by series"
    # A number called year, in no order, is more likely a property of the row, such as a car's year.
    return "are not in order" if are_dates else None
