"""Numbers that are written for people, such as $1,200.50 or 12,5 %."""

import re

import msgspec
import polars as pl

from scorewell.services.errors import shown
from scorewell.services.files.cells import NUMBER_SPELLINGS, without_separators
from scorewell.services.inputs.arrays import Place
from scorewell.services.inputs.label_checks import GAP_MARKS
from scorewell.services.inputs.table import Table

_UNIT = r"[%\p{Sc}]"


class Spelling(msgspec.Struct, frozen=True):
    # A currency's sign, "%" or "".
    unit: str
    decimal: str

    @property
    def example(self) -> str:
        number = "1,200.5" if self.decimal == "." else "1.200,5"
        return f"12{self.decimal}5%" if self.unit == "%" else f"{self.unit}{number}"


def written_amounts(series: pl.Series) -> pl.Series:
    """As text, with null for a gap."""
    text = series.cast(pl.String).str.strip_chars()
    return text.set(text.is_in(["", *GAP_MARKS]).fill_null(False), None)


def spellings_of(written: pl.Series) -> list[Spelling]:
    """Those that fit every value. Two currencies in one column fit none."""
    units = written.str.extract(f"({_UNIT})").drop_nulls().unique()
    if len(units) > 1:
        return []
    spellings = [Spelling(units[0] if len(units) else "", decimal) for decimal in NUMBER_SPELLINGS]
    return [each for each in spellings if read_amounts(written, each).count() == written.count()]


def spelling_of(series: pl.Series, table: Table, place: Place) -> Spelling | None:
    """None for plain numbers, and for text that is no numbers."""
    written = written_amounts(series).drop_nulls().unique(maintain_order=True)
    if written.cast(pl.Float64, strict=False).count() == len(written):
        return None
    spellings = spellings_of(written)
    in_doubt = written.filter(written.str.contains("[.,]"))
    if len(spellings) < 2 or in_doubt.is_empty():
        return next(iter(spellings), None)
    if table.decimal:
        return Spelling(spellings[0].unit, table.decimal)
    # A data frame has no option for this. It is most often read from a file in which commas separate thousands.
    if not table.from_text and "," in in_doubt[0]:
        return Spelling(spellings[0].unit, ".")
    advice = "Set decimal to . or ," if table.from_text else "Send it as a number."
    raise place.invalid(f"{shown(in_doubt[0])} could be thousands or a fraction. {advice}")


def read_amounts(written: pl.Series, spelling: Spelling) -> pl.Series:
    """Floats, with null for a value that is spelt otherwise."""
    # Accountants write a debt as (5.00) or as 5.00-.
    text = written.str.replace("\u2212", "-").str.replace(r"^\((.*)\)$", "-$1").str.replace("^(.*)-$", "-$1")
    if spelling.unit:
        unit = re.escape(spelling.unit)
        text = text.str.replace(rf"^([-+]?){unit}\s?|\s?{unit}$", "$1")
    fits = text.str.contains(NUMBER_SPELLINGS[spelling.decimal])
    if spelling.unit == "%":
        # Among percentages, a bare 0.5 could be either 50% or 0.5%.
        fits &= written.str.contains("%|^0$")
    numbers = without_separators(text, spelling.decimal).cast(pl.Float64, strict=False)
    numbers = numbers.set(~fits.fill_null(False), None)
    return numbers / 100 if spelling.unit == "%" else numbers
