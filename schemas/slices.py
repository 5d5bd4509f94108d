"""The ways in which a request can divide its rows."""

from typing import Annotated, Any, Literal

from pydantic import Field

from scorewell.schemas.base import Bulk, Items, TwoOrMore, Wire

Every = Literal["hour", "day", "week", "month", "quarter", "year"]


class Cut(Wire):
    """A column, and at most one way to cut it. Without one, each of its values is a slice."""

    column: str | None = None
    every: Every | None = Field(None, description="Periods in UTC, named by their start. Weeks begin on Monday.")
    bins: Items[float] | None = Field(None, min_length=1, description="Rising edges. Each begins a bin.")
    n_bins: TwoOrMore | None = Field(None, description="So many bins with about equally many rows.")


class Slicing(Cut):
    """A column with a way to cut it, or several `columns` to cross."""

    columns: Items[str | Cut] | None = Field(
        None, min_length=1, max_length=10, description="Each combination of their values is a slice."
    )


# An object is an item of the list form under a name of its own. Without a table, its `column` is the array itself.
_ArrayOrCut = Annotated[Any, Bulk(list[int] | list[str] | list[bool] | dict[str, Any])]
Slices = Annotated[
    dict[str, _ArrayOrCut] | Items[str | Slicing] | None,
    Field(
        description="A list names columns, or cuts them into periods, bins or crosses. "
        'Without a table, give arrays by name, or objects such as `{"ts": {"column": [...], "every": "week"}}`.'
    ),
]
