"""What a column's values have been so far, as far as that decides which other values can join them."""

from enum import StrEnum

import polars as pl

from scorewell.services.combining.ranges import Ranges
from scorewell.services.inputs.label_checks import GAP_MARKS

_FIRST_VALUES = 100
_LAST_NANOSECOND_IN_MICROSECONDS = 2**63 // 1000


class Trait(StrEnum):
    """Each says that some value is so. A column without VALUES has no type yet, whatever it is stored as."""

    VALUES = "values"
    NEGATIVE = "negative"
    # An integer that a float would round.
    LONG = "long"
    # An integer that only an unsigned type holds.
    UNSIGNED = "unsigned"
    # A time that cannot be counted in nanoseconds.
    DISTANT = "distant"
    # Text that is no date or time in ISO 8601.
    WORDS = "words"


def holds_values(column: pl.Series, *, from_text: bool) -> bool:
    """In a text file, NA and the like are gaps until words appear beside them."""
    values = column.drop_nulls()
    if column.dtype == pl.List:
        return holds_values(values.filter(values.list.len() > 0).explode(), from_text=False)
    if from_text and column.dtype == pl.String:
        return not all(part.is_in(GAP_MARKS).all() for part in (values.head(_FIRST_VALUES), values))
    return not values.is_empty()


def traits_of(column: pl.Series, ranges: Ranges, *, from_text: bool) -> set[Trait]:
    if not holds_values(column, from_text=from_text):
        return set()
    low, high = ranges["number"] if column.dtype.is_integer() else (0, 0)
    applies = {
        Trait.VALUES: True,
        Trait.NEGATIVE: low < 0,
        Trait.LONG: max(-low, high) > 2**53,
        Trait.UNSIGNED: high >= 2**63,
        Trait.DISTANT: any(abs(end or 0) >= _LAST_NANOSECOND_IN_MICROSECONDS for end in ranges.get("time", ())),
        Trait.WORDS: "text" in ranges and "time" not in ranges,
    }
    return {trait for trait, is_so in applies.items() if is_so}
