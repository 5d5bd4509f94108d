"""A request's rows, divided into each series' history and the forecasts that are scored."""

from collections.abc import Sequence

import numpy as np

from scorewell.schemas.base import Wire
from scorewell.schemas.forecast import ForecastRequest
from scorewell.services.checkpoints import reserve
from scorewell.services.errors import Invalid
from scorewell.services.families.forecast.history import History
from scorewell.services.families.forecast.outputs import Outputs
from scorewell.services.families.forecast.rows import Forecasts
from scorewell.services.families.forecast.timetable import Timetable
from scorewell.services.families.forecast.unfiltered import unfiltered_history
from scorewell.services.inputs.arrays import Floats, Indices, Mask, Place
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.options import read_options

# The order of the rows, the history and the work on its scales.
_BYTES_PER_ROW = 64
_BOUNDS = ("y_lower", "y_upper")


def read_forecasts(request: ForecastRequest, models: dict[str, Wire], source: Source) -> list[Forecasts]:
    """`models` are the parts of the request that hold forecasts, by their pointers."""
    _refuse_idle_fields(request)
    bound_fields = _BOUNDS if request.given("level") else ()
    source.self_named |= {"time", "series", *bound_fields}
    source.model_named |= {"y_pred", *bound_fields}
    source.need(request, "y_true")
    source.skip_empty_rows(request, "time")
    truth = source.required_column(request, "y_true", of_numbers=True).numbers()
    forecasts = [
        Outputs.of(source.required_column(model, "y_pred", pointer, of_numbers=True))
        for pointer, model in models.items()
    ]
    bounds = [_bounds(source, model, pointer) for pointer, model in models.items()]
    level = _level(request, any(bounds))
    reserve(_BYTES_PER_ROW * len(truth))
    timetable = Timetable.read(request, source)
    _refuse_repeats(timetable, request, source)

    actuals = timetable.sorted(truth)
    has_actual = ~np.isnan(actuals)
    is_before, is_scored = _divided(timetable, has_actual, forecasts, request, source)
    history = unfiltered_history(request, source, timetable, forecasts)
    if history is None:
        is_past = is_before & has_actual
        series, time, values = timetable.series[is_past], timetable.time[is_past], actuals[is_past]
        history = History(len(timetable.names), timetable.times, request.season, series, time, values)

    entries = np.flatnonzero(is_scored)
    entries, weight = _weighted(entries, timetable.in_request(entries), len(truth), request, source)
    rows = timetable.in_request(entries)
    true, series, time = (column.take(entries) for column in (actuals, timetable.series, timetable.time))
    found = []
    for forecast, pair in zip(forecasts, bounds, strict=True):
        lower, upper = _checked_bounds(pair, timetable, entries) if pair else (None, None)
        found.append(
            Forecasts(
                true=true,
                pred=forecast.at(rows),
                weight=weight,
                options=read_options(request),
                series=series,
                time=time,
                lower=lower,
                upper=upper,
                names=timetable.names,
                times=timetable.times,
                history=history,
                level=level if pair else None,
                resample=request.resample,
            )
        )
    return found


def _refuse_idle_fields(request: ForecastRequest) -> None:
    if request.weights_are == "counts":
        raise Invalid.at("/weights_are", "A series has one value at a time, so its weights cannot be counts.")
    if request.resample and request.confidence is None:
        raise Invalid.at("/resample", "resample has no effect without confidence, which asks for intervals.")
    if request.resample == "time" and request.given("groups"):
        raise Invalid.at("/groups", "groups has no effect where only time is resampled.")


def _bounds(source: Source, model: Wire, pointer: str) -> tuple[Outputs, Outputs] | None:
    lower, upper = (source.column(model, field, pointer, of_numbers=True) for field in _BOUNDS)
    if lower is not None and upper is not None:
        return Outputs.of(lower), Outputs.of(upper)
    if lower is None and upper is None:
        return None
    raise Invalid.at(f"{pointer}/{_BOUNDS[upper is None]}", "A prediction interval needs both y_lower and y_upper.")


def _level(request: ForecastRequest, has_bounds: bool) -> float | None:
    level = request.level
    if level is None:
        if has_bounds:
            raise Invalid.at("/level", "y_lower and y_upper need level: the share that they should cover, such as 0.8.")
        return None
    if not has_bounds:
        raise Invalid.at("/level", "level has no effect without y_lower and y_upper. For error bars, set confidence.")
    if level == 1:
        raise Invalid.at("/level", "A level is a fraction below 1, such as 0.8, or a percentage above 1, such as 80.")
    return level / 100 if level > 1 else level


def _checked_bounds(pair: tuple[Outputs, Outputs], timetable: Timetable, entries: Indices) -> tuple[Floats, Floats]:
    lower, upper = (bound.at(timetable.in_request(entries)) for bound in pair)
    for bound, values in zip(pair, (lower, upper), strict=True):
        timetable.refuse(bound.place, entries[np.isnan(values)], "The forecast for {} has no bound here.")
    timetable.refuse(pair[0].place, entries[lower > upper], "For {}, y_lower is above y_upper.")
    return lower, upper


def _refuse_repeats(timetable: Timetable, request: ForecastRequest, source: Source) -> None:
    repeats = timetable.repeats()
    if not len(repeats):
        return
    advice = "If the rows are of several series, name those in series. " if timetable.names == [None] else ""
    advice += "Of forecasts from several cutoffs or models, choose one for each time with where."
    place = Place("/time", source.columns_of(request, "time"))
    timetable.refuse(place, repeats, f"An earlier row is also for {{}} (repeats in all: {len(repeats):,}). {advice}")


def _divided(
    timetable: Timetable, has_actual: Mask, forecasts: Sequence[Outputs], request: ForecastRequest, source: Source
) -> tuple[Mask, Mask]:
    """Which rows come before their series' start, and which are scored. The notes account for all others."""
    offered = [timetable.sorted(forecast.is_given) for forecast in forecasts]
    by_all, by_any = np.logical_and.reduce(offered), np.logical_or.reduce(offered)
    starts = np.maximum.reduce([timetable.first_times(each) for each in offered])
    # A series that no model forecasts has no start, and no history to keep.
    has_start = starts < len(timetable.times.distinct)
    is_before = timetable.time < timetable.for_each_row(np.where(has_start, starts, 0))
    is_unscored = has_actual & ~is_before & ~by_all

    def note(code: str, members: Mask, what: str, *, then: str = "") -> None:
        if members.any():
            example = timetable.describe(int(members.argmax()))
            source.notes.add(code, f"{what}: {np.count_nonzero(members):,}, such as {example}. {then}".strip())

    for forecast, own in zip(forecasts, offered, strict=True):
        if not own.any():
            raise forecast.place.invalid("There is no forecast: the value is missing in every row.")
    is_scored = by_all & has_actual
    if not is_scored.any():
        raise _nothing_to_score(timetable, has_actual, by_all)
    if is_unscored.any() and request.missing_forecasts != "skip":
        is_hole = is_unscored & (timetable.time <= timetable.for_each_row(timetable.last_times(by_any)))
        for forecast, own in zip(forecasts, offered, strict=True):
            timetable.refuse(
                forecast.place,
                np.flatnonzero(is_hole & ~own),
                "There is no forecast for {}, which has an actual value and is not history. Leaving out such rows "
                "can flatter a model. To do so all the same, set missing_forecasts to skip.",
            )
    note("missing_forecasts", is_unscored, "Rows after the history that lack a forecast are not scored")
    note("missing_actuals", by_all & ~has_actual, "Forecasts without an actual value are not scored")
    then = "Those rows count as history."
    note("different_starts", is_before & by_any, "Rows before every model has started are not scored", then=then)
    return is_before, is_scored


def _nothing_to_score(timetable: Timetable, has_actual: Mask, has_forecasts: Mask) -> Invalid:
    detail = "No row has both an actual value and a forecast from every model."
    if has_actual.any() and has_forecasts.any():
        forecast, actual = (timetable.describe(np.flatnonzero(has)[-1]) for has in (has_forecasts, has_actual))
        detail += (
            f" The last forecast is for {forecast}, and the last actual value for {actual}. Check that both name"
            " their series alike, and date a period by the same day and in the same time zone."
        )
    return Invalid.at("/y_true", detail)


def _weighted(
    entries: Indices, rows: Indices, n_rows: int, request: ForecastRequest, source: Source
) -> tuple[Indices, Floats | None]:
    """The entries of non-zero weight, and their weights. `rows` are their places in the request."""
    source.judge_only(rows, n_rows)
    weight = source.weights(request)
    assert source.kept is not None
    return entries if len(source.kept) == len(rows) else entries[np.isin(rows, source.kept)], weight
