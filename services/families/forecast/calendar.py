"""Times as whole ticks, such that evenly spaced times are equally many ticks apart, although months are not."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from scorewell.services.files.dates import as_times, written_dates
from scorewell.services.files.numbered_times import from_unix, unix_ticks
from scorewell.services.inputs.arrays import EXACT_FLOATS, Indices

_HOUR = 3600 * 10**6
_DAY = 24 * _HOUR
_UNITS = {"week": 7 * _DAY, "day": _DAY, "hour": _HOUR, "minute": 60 * 10**6, "second": 10**6, "microsecond": 1}
# It takes this many weeks to tell a time of the week that never has a row from one that is missing by chance.
_WEEKS_OF_A_PATTERN = 3


@dataclass(frozen=True)
class Calendar:
    # Of each distinct time. They ascend strictly.
    ticks: Indices
    # The ticks in each unit that a step may be told in, the largest first. Empty for plain numbers.
    units: dict[str, int]
    # For fractions, what a tick stands for.
    size: float = 1

    @classmethod
    def of(cls, distinct: pl.Series) -> "Calendar":
        if distinct.dtype == pl.String:
            return _of_periods(distinct)
        return _of_numbers(distinct) if distinct.dtype.is_numeric() else _of_datetimes(distinct)

    def without_closed_times(self) -> Indices:
        """Ticks that pass over the times of the week that never have a row, such as weekends or nights."""
        week = self.units.get("week")
        if week is None or self.ticks[-1] - self.ticks[0] < _WEEKS_OF_A_PATTERN * week:
            return self.ticks
        weeks, moments = np.divmod(self.ticks, week)
        open_moments, position = np.unique(moments, return_inverse=True)
        return weeks * len(open_moments) + position

    def spelt(self, n_ticks: int) -> str:
        for name, length in self.units.items():
            count, rest = divmod(n_ticks, length)
            if not rest:
                return f"{count:,} {name}{'' if count == 1 else 's'}"
        return f"{n_ticks * self.size:.12g}"


def _of_months(years: pl.Series, months: pl.Series) -> Calendar:
    return Calendar((years.cast(pl.Int64) * 12 + months).to_numpy(), {"year": 12, "month": 1})


def _of_datetimes(times: pl.Series) -> Calendar:
    moments = times.dt.epoch("us").to_numpy()
    gaps = np.diff(moments)
    # Local midnight, as UTC, moves by an hour with summer time.
    if (gaps < _DAY - _HOUR).any() or ((gaps + _HOUR) % _DAY > 2 * _HOUR).any():
        return Calendar(moments, _UNITS)
    days = (moments - moments[0] % _DAY + _DAY // 2) // _DAY
    dates = pl.Series(days, dtype=pl.Int32).cast(pl.Date)
    # Three days on, the ends of months are their starts, and so are first working days or days in another zone.
    later = dates.dt.offset_by("3d")
    for candidate, is_monthly in ((dates, dates.dt.day().n_unique() == 1), (later, (later.dt.day() <= 7).all())):
        months = _of_months(candidate.dt.year(), candidate.dt.month())
        if is_monthly and (np.diff(months.ticks) > 0).all():
            return months
    return Calendar(days, {"week": 7, "day": 1})


def _of_periods(text: pl.Series) -> Calendar:
    """Such as 2024, 2024M03, 2024-Q1, 2024-W05 or 2024-01-01/2024-01-07."""
    years, numbers = text.str.head(4).cast(pl.Int64), text.str.extract(r"(\d+)$").cast(pl.Int64)
    if "Q" in text[0]:
        return _of_months(years, 3 * numbers)
    if "W" in text[0]:
        return _of_weeks(years, numbers)
    if len(text[0]) == len("2024"):
        return Calendar(years.to_numpy(), {"year": 1})
    starts = as_times(text.str.head(len("2024-01-01")))
    if starts is not None and starts.n_unique() == len(text):
        return _of_datetimes(starts)
    numbered = _of_numbered_periods(years, numbers) if len(text[0]) == len("2024M03") else None
    return numbered or _of_numbers(text.rank())


def _of_weeks(years: pl.Series, weeks: pl.Series) -> Calendar:
    """They are ISO 8601's, unless one of them does not exist there."""
    text = years.cast(pl.String) + "W" + weeks.cast(pl.String).str.zfill(2) + "1"
    mondays = text.str.to_datetime("%GW%V%u", time_unit="us", strict=False)
    return _of_numbers(years * 53 + weeks) if mondays.has_nulls() else _of_datetimes(mondays)


def _of_numbered_periods(years: pl.Series, numbers: pl.Series) -> Calendar | None:
    """Months, or weeks where the numbers go past 12."""
    if numbers.is_between(1, 12).all():
        return _of_months(years, numbers)
    return _of_weeks(years, numbers) if numbers.is_between(1, 53).all() else None


def _of_numbers(numbers: pl.Series) -> Calendar:
    values = numbers.to_numpy()
    is_too_wide = float(values[-1]) - float(values[0]) >= 2**62 or values[-1] >= 2**63
    if is_too_wide or (values.dtype.kind == "f" and ((values % 1).any() or np.abs(values).max() >= EXACT_FLOATS)):
        return _of_fractions(values.astype(np.float64))
    whole = pl.Series(values.astype(np.int64))
    if whole.is_between(190001, 209953).all() and (numbered := _of_numbered_periods(whole // 100, whole % 100)):
        return numbered
    times = _as_datetimes(whole)
    # Datetimes could round two nanoseconds to one.
    return _of_datetimes(times) if times is not None and times.is_unique().all() else Calendar(whole.to_numpy(), {})


def _as_datetimes(whole: pl.Series) -> pl.Series | None:
    """Days such as 20240131, hours such as 2024013123, or Unix times."""
    if whole.is_between(19000101, 20991231).all():
        return as_times(written_dates(whole))
    # These could be Unix times of the 2030s too, but those would not all happen to spell hours.
    if whole.is_between(1900010100, 2099123123).all():
        hours = (whole.cast(pl.String) + "00").str.to_datetime("%Y%m%d%H%M", time_unit="us", strict=False)
        if not hours.has_nulls():
            return hours
    ticks = unix_ticks(whole.min(), whole.max())
    return None if ticks is None else from_unix(whole, ticks)


def _of_fractions(values: np.ndarray) -> Calendar:
    """Such as 2020.083 for February, whose rounding leaves the gaps a little uneven."""
    gaps = np.diff(values / 2)
    usual = (float(np.median(gaps)) if len(gaps) else 0) or 1
    with np.errstate(over="ignore"):
        steps = np.clip(np.round(gaps / usual), 1, 2**31).astype(np.int64)
    return Calendar(np.r_[0, steps.cumsum()], {}, float(f"{2 * usual:.3g}"))
