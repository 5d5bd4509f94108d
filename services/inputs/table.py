"""A table, and finding its columns by name."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import IO, Any, NamedTuple

import polars as pl
from numpy.typing import NDArray

from scorewell.services.checkpoints import borrowed, checked, reserve
from scorewell.services.errors import CellFault, Invalid, listed, shown, unknown

_BYTES_PER_ITEM = 12
# A column, and its copy in one block of memory.
_BYTES_PER_READ_CELL = 16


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


class Origin(NamedTuple):
    """Where a cell came from: its row in a file or a dataset, which has a title if the request has several."""

    row: int
    title: str = ""

    def __str__(self) -> str:
        return f"data row {self.row + 1}" + (f" of {self.title}" if self.title else "")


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
    # What a report calls it: its files or its dataset. Empty if they have no names.
    title: str = ""
    # A table that is stored in pieces can leave out those whose rows all lie outside some bounds.
    pieces_within: "Callable[[Sequence[Bounds]], Table] | None" = None
    # The rows that a join left out for want of a partner, such as predictions whose labels have yet to come.
    without_partner: "Table | None" = None
    # If `where` or a join left rows out: each table that went into this one, whole, with the names that it has here.
    whole_tables: "Sequence[Table]" = ()
    # The counts of each join that made this table.
    joins: Sequence[dict[str, int]] = ()
    # Takes a column's name and a row.
    origin: Callable[[str, int], Origin] = field(default=lambda _, row: Origin(row))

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
        return self._some_rows(int(kept.sum()), lambda frame: frame.filter(kept), lambda row: kept.arg_true()[row])

    def take(self, rows: NDArray[Any]) -> "Table":
        positions = pl.Series(rows.astype("uint32", copy=False))
        return self._some_rows(len(rows), lambda frame: frame.rechunk()[positions], positions.__getitem__)

    def _some_rows(
        self, n_rows: int, chosen: Callable[[pl.DataFrame], pl.DataFrame], old_row: Callable[[int], int]
    ) -> "Table":
        def select(names: list[str]) -> pl.DataFrame:
            with borrowed(_BYTES_PER_READ_CELL * self.n_rows * len(names)):
                return chosen(self.select(names))

        def origin(column: str, row: int) -> Origin:
            return self.origin(column, old_row(row))

        # The rows are no longer those of a dataset, so a job must keep its own copy of them.
        return replace(self, n_rows=n_rows, select=select, origin=origin, dataset_id=None, pieces_within=None)

    def within(self, bounds: Sequence[Bounds]) -> "Table":
        """At least the rows that lie within the bounds, and as few others as is cheap to arrange."""
        return self.pieces_within(bounds) if self.pieces_within and bounds else self

    def traced(self, error: Invalid) -> Invalid:
        """The error, with each cell that it names given by its own file and row."""
        faults, detail = list(error.faults), error.detail
        for position, fault in enumerate(faults):
            if isinstance(fault, CellFault) and fault.row < self.n_rows:
                row_name = str(self.origin(fault.column, fault.row))
                pointer, message = CellFault.at(fault[0], fault.column, fault.row, fault.problem, row_name)
                faults[position], detail = (pointer, message), detail.replace(fault[1], message)
        return Invalid(detail, faults)

    @contextmanager
    def naming_origins(self) -> Iterator[None]:
        try:
            yield
        except Invalid as error:
            raise self.traced(error) from None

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


def how_all_were_read(tables: Sequence[Table]) -> dict[str, Any]:
    """The reading options of a table that is made of these."""

    def agreed(values: Iterable[str | None]) -> str | None:
        distinct = set(values) - {None}
        return distinct.pop() if len(distinct) == 1 else None

    return {
        "text_columns": list(dict.fromkeys(name for table in tables for name in table.text_columns)),
        "na_values": list(dict.fromkeys(mark for table in tables for mark in table.na_values)),
        "decimal": agreed(table.decimal for table in tables),
        "label_separator": agreed(table.label_separator for table in tables),
        "date_format": agreed(table.date_format for table in tables),
        "from_text": any(table.from_text for table in tables),
    }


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
