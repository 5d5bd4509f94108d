"""A table, and finding its columns by name."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import IO, Any

import polars as pl

from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import Invalid, listed, shown, unknown

_BYTES_PER_ITEM = 12


def column_type(dtype: pl.DataType) -> str:
    if dtype.is_integer():
        return "integer"
    if dtype.is_numeric() or dtype == pl.Null:
        return "float"
    if dtype.is_temporal() and dtype != pl.Duration:
        return "date"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "string"
    if dtype == pl.Boolean:
        return "boolean"
    return "list" if dtype in (pl.List, pl.Array) else "other"


def is_row_index(name: str) -> bool:
    """Whether a column's name is one that pandas, R or our reader gives an index without a name."""
    return re.fullmatch(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__", name) is not None


def _loosely(name: str) -> str:
    # numpy.savetxt starts its header with "# ".
    return name.removeprefix("#").strip().casefold().replace(" ", "_")


@dataclass(frozen=True)
class Bounds:
    """The least and the greatest value that is wanted of a column, in the column's own type. None is no bound."""

    column: str
    low: Any = None
    high: Any = None


@dataclass
class Table:
    names: list[str]
    n_rows: int
    # Reads some columns; a large file is never loaded whole.
    select: Callable[[list[str]], pl.DataFrame]
    # What the reader did that the caller should know, as note codes and messages.
    remarks: list[tuple[str, str]] = field(default_factory=list)
    # How a file of text was read: the columns kept as text, the marks of a gap, and the decimal mark.
    text_columns: Sequence[str] = ()
    na_values: Sequence[str] = ()
    decimal: str | None = None
    label_separator: str | None = None
    date_format: str | None = None
    # Whether the types were told from cells of text, which other programs may read differently.
    from_text: bool = False
    dataset_id: str | None = None
    # A table that is stored in pieces can leave out those whose rows all lie outside some bounds.
    pieces_within: "Callable[[Sequence[Bounds]], Table] | None" = None
    # The rows that a join left out for want of a partner, such as predictions whose labels have yet to come.
    without_partner: "Table | None" = None

    def __post_init__(self) -> None:
        # polars takes such a name for a pattern, even in a column's own methods.
        for name in self.names:
            if name.startswith("^") and name.endswith("$"):
                raise Invalid(f"A column's name cannot start with ^ and end with $. Rename {shown(name)}.")

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Table":
        return cls(frame.columns, frame.height, lambda names: pl.DataFrame([frame.get_column(name) for name in names]))

    @classmethod
    def by_column(cls, names: list[str], n_rows: int, read: Callable[[str], pl.Series]) -> "Table":
        """A column that is never used is never read, so it may hold anything."""
        return cls(names, n_rows, lambda wanted: pl.DataFrame([read(name).alias(name) for name in checked(wanted)]))

    def lookup(self, name: str, pointer: str) -> str | None:
        """The column of this name, or else the one that differs only in letter case or by spaces for underscores."""
        if name in self.names:
            return name
        matches = [column for column in self.names if _loosely(column) == _loosely(name)]
        if len(matches) > 1:
            raise Invalid.at(pointer, f"{shown(name)} could be any of the columns {listed(matches)}. Name one exactly.")
        return matches[0] if matches else None

    def find(self, name: str, pointer: str) -> str:
        column = self.lookup(name, pointer)
        if column is None:
            raise Invalid.at(pointer, f"{unknown('column', name, self.names)} {self.describe()}")
        return column

    def describe(self) -> str:
        return f"The table has the columns {listed(self.names)}."

    def where(self, kept: pl.Series) -> "Table":
        # The rows are no longer those of a dataset, so a job must keep its own copy of them.
        return replace(
            self, n_rows=int(kept.sum()), select=lambda names: self.select(names).filter(kept), dataset_id=None
        )

    def is_pattern(self, name: str) -> bool:
        return "*" in name and name not in self.names

    def matching(self, pattern: str, pointer: str, taken: Collection[str]) -> list[str]:
        """The columns that fit a pattern, in which * stands for any text."""
        # Brackets and question marks are ordinary characters in a name.
        wildcard = re.sub(r"([\[?])", r"[\1]", _loosely(pattern))
        names = [name for name in self.names if name not in taken and fnmatchcase(_loosely(name), wildcard)]
        if not names:
            raise Invalid.at(pointer, f"No column matches {shown(pattern)}. {self.describe()}")
        return names


def _n_items(file: IO[bytes], names: set[str]) -> int:
    """How many values these columns of lists or structs hold. A few bytes of a file can be millions of them."""
    from pyarrow import parquet

    try:
        facts = parquet.read_metadata(file)
    except NotImplementedError:
        # The file also has a type that only polars knows.
        return 0
    groups = (facts.row_group(number) for number in range(facts.num_row_groups))
    chunks = (group.column(number) for group in groups for number in range(group.num_columns))
    prefixes = tuple(f"{name}." for name in names)
    return sum(chunk.num_values for chunk in chunks if chunk.path_in_schema.startswith(prefixes))


def read_parquet(file: IO[bytes], names: list[str]) -> pl.DataFrame:
    # By position: polars would take the name "*" for a pattern.
    file.seek(0)
    scan = pl.scan_parquet(file)
    types = scan.collect_schema()
    position = {name: index for index, name in enumerate(types)}
    if nested := {name for name in names if types[name].is_nested()}:
        reserve(_BYTES_PER_ITEM * _n_items(file, nested))
    return scan.select(pl.nth([position[name] for name in names])).collect()
