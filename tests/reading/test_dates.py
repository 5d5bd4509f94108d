"""Telling dates from their values."""

from datetime import UTC, date, datetime

import polars as pl
import pytest

from scorewell.services.errors import Invalid
from scorewell.services.files.dates import as_times

TIMES = [datetime(2021, 3, 4, 15, 6, 7), datetime(1999, 12, 31, 1, 2, 3)]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%-m/%-d/%Y %H:%M", "%m/%d/%y", "%Y-%m", "%Y%m%d"),
        *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"),
        *("%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%b %Y"),
    ],
)
def test_a_spelling_is_told_from_the_values(spelling):
    written = [time.strftime(spelling) for time in TIMES]
    expected = [datetime.strptime(text, spelling.replace("%-", "%")) for text in written]
    assert as_times(pl.Series([*written, None, "NA"])).to_list() == [*expected, None, None]


def test_zones_become_utc_and_a_time_of_day_may_be_absent():
    written = pl.Series(["2021-03-04T15:00:00+02:00", "2021-03-04"])
    assert as_times(written).to_list() == [datetime(2021, 3, 4, 13), datetime(2021, 3, 4)]
    zoned = pl.Series([datetime(2021, 3, 4, 13, tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo")
    assert as_times(zoned).to_list() == [datetime(2021, 3, 4, 13)]
    assert as_times(pl.Series([date(2021, 3, 4)])).to_list() == [datetime(2021, 3, 4)]


@pytest.mark.parametrize("values", [["Oslo"], ["1.2.3"], ["2014-15"], ["2020-01-01", "soon"], [2020], [None], ["NA"]])
def test_other_columns_are_no_dates(values):
    assert as_times(pl.Series(values)) is None


def test_two_readings_need_date_format():
    written = pl.Series("sold", ["01/01/2020", "01/02/2020"])
    with pytest.raises(Invalid, match=r"01/02/2020.*date_format"):
        as_times(written)
    assert as_times(written, "%d/%m/%Y")[1] == datetime(2020, 2, 1)


def test_a_year_of_two_digits_comes_last_if_it_would_otherwise_scatter():
    days = [datetime(2021, 12, day) for day in range(1, 32)]
    assert as_times(pl.Series([day.strftime("%d/%m/%y") for day in days])).to_list() == days
    with pytest.raises(Invalid, match="date_format"):
        as_times(pl.Series([day.strftime("%y/%m/%d") for day in days]))
