"""The one way a request's arrays are found, whether inline or as columns of a file or a dataset."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scorewell.schemas.base import Reply, Wire
from scorewell.services.checkpoints import reserve
from scorewell.services.errors import Invalid, pointer_to
from scorewell.services.inputs.arrays import Array, Coded, Floats, Indices, Place
from scorewell.services.inputs.categories import column_categories
from scorewell.services.inputs.columns import numbers_with_gaps
from scorewell.services.inputs.from_table import named_columns, table_array, without_empty_rows
from scorewell.services.inputs.gathering import Gathering
from scorewell.services.inputs.inline import (
    inline_array,
    inline_categories,
    inline_column,
    inline_numbers,
    inline_outputs,
)
from scorewell.services.inputs.table import Table, is_row_index
from scorewell.services.inputs.text_lists import may_be_list, unpacked
from scorewell.services.limits import Limits
from scorewell.services.notes import Notes

# A column, its sorted copy and what is derived from them.
BYTES_PER_CELL = 32
_SELF_NAMED = ("y_true", "y_pred", "y_score", "sample_weight", "groups")
# These hold a model's outputs or their truth, so a row may be a list, and columns may have names.
_LABEL_FIELDS = ("y_true", "y_pred", "y")
_OUTPUT_FIELDS = (*_LABEL_FIELDS, "y_score")


def seed_or_new(seed: int | None) -> int:
    # 31 bits fit every language's plain integer.
    return secrets.randbelow(2**31) if seed is None else seed


class Column(NamedTuple):
    """One value a row, any of which may be missing."""

    series: pl.Series
    place: Place

    def numbers(self) -> Floats:
        """NaN where one is missing."""
        return numbers_with_gaps(self.series, self.place).numbers(gaps=True)


class Source:
    def __init__(self, limits: Limits, table: Table | None = None, label_separator: str | None = None) -> None:
        self.limits, self.table = limits, table
        self.label_separator = label_separator or (table.label_separator if table else None)
        self.notes = Notes()
        # The rows of non-zero weight; None when that is all of them.
        self.kept: Indices | None = None
        # In place of that, where each of the family's rows is made of several of the table's.
        self.gathering: Gathering | None = None
        # The fields that mean the column of their own name unless the request sets them.
        self.self_named = set(_SELF_NAMED)
        # Those of a model that mean a column such as new.y_pred, which a join under the model's name brings.
        self.model_named: set[str] = set()
        # Set by `judge_only`: for each row, the row whose cells it shows.
        self._stand_ins: Indices | None = None
        self._first: tuple[str, int] | None = None
        self._selected: pl.DataFrame | None = None
        # The columns that have a role, with the field that names each.
        self.roles: dict[str, str] = {}
        if table:
            for remark in table.remarks:
                self.notes.add(*remark)

    @contextmanager
    def naming_origins(self) -> Iterator[None]:
        """Around a service: its errors then name a cell by the file and the row that it came from."""
        try:
            yield
        except Invalid as error:
            if self.table is None:
                raise
            raise self.table.traced(error) from None

    def join_counts(self) -> Reply:
        """A reply's part about the joins, if there are any."""
        return {"join": list(self.table.joins)} if self.table and self.table.joins else {}

    def optional(self, request: Wire, field: str, parent: str = "") -> Array | None:
        value, pointer = self._value(request, field, parent), f"{parent}/{field}"
        if value is None:
            return None
        separator = self.label_separator if field in _LABEL_FIELDS else None
        room = partial(self.make_room, pointer)
        if self.table:
            array = self._from_table(value, pointer, are_lists=separator is not None)
            self.roles = dict.fromkeys(array.place.columns, field) | self.roles
        elif field in _OUTPUT_FIELDS:
            array = inline_outputs(value, Place(pointer), self.limits, room)
        else:
            array = inline_array(value, Place(pointer), gaps=self._stand_ins is not None)
        self._count(array, pointer)
        if self.table is None and self._stand_ins is not None:
            array = replace(array, values=array.values[self._stand_ins])
        if field in _OUTPUT_FIELDS and self._may_hold_lists(array, request, separator):
            return unpacked(array, separator, room)
        return array

    def columns_of(self, request: Wire, field: str, parent: str = "") -> list[str]:
        return self.column_names(self._value(request, field, parent), f"{parent}/{field}")

    def judge_only(self, rows: Indices, n_rows: int) -> None:
        """Keeps these rows, in this order. The others only give context, as a forecast's history does.

        In whatever is read from here on, they repeat a judged row. So they need no weight, and make no slices.
        """
        self.kept, self._stand_ins = rows, np.full(n_rows, rows.min(), np.uint32)
        self._stand_ins[rows] = rows
        if self.table:
            self.table, self._selected = replace(self.table.take(self._stand_ins), without_partner=None), None

    def _value(self, request: Wire, field: str, parent: str = "") -> Any:
        if self.table and parent and field in self.model_named:
            return self._of_model(getattr(request, field), field, parent)
        if not self.table or parent or field not in self.self_named or field in request.model_fields_set:
            return getattr(request, field)
        column = self.table.lookup(field, f"/{field}")
        # Probabilities in a column called y_pred are no predictions once y_score names that column, and the reverse.
        other = {"y_pred": "y_score", "y_score": "y_pred"}.get(field)
        if other and self.column_names(getattr(request, other, None), f"/{other}") == [column]:
            return None
        return column

    def _of_model(self, value: Any, field: str, parent: str) -> Any:
        """A join under the model's name calls its columns new.y_pred and so on, which the model need not spell out."""
        assert self.table is not None
        is_unknown_name = isinstance(value, str) and value not in self.table.names
        if value is not None and not is_unknown_name:
            return value
        own = (name for name in self.table.names if pointer_to("/models", name) == f"{parent}.{value or field}")
        return next(own, value)

    def _may_hold_lists(self, array: Array, request: Wire, separator: str | None) -> bool:
        """`labels` and `text_columns` can each say that a cell such as [0, 5] is just a name."""
        if array.kind != "string" or not array.dictionary:
            return False
        if separator is not None:
            return True
        first = array.dictionary[0]
        if not may_be_list(first) or first in (getattr(request, "labels", None) or ()):
            return False
        return self.table is None or array.place.columns[0] not in self.table.text_columns

    def need(self, request: Wire, field: str, parent: str = "") -> None:
        if self._value(request, field, parent) is None:
            hint = f" Name its column in the request. {self.table.describe()}" if self.table else ""
            raise Invalid.at(f"{parent}/{field}", f"{field} is required.{hint}")

    def required(self, request: Wire, field: str, parent: str = "") -> Array:
        self.need(request, field, parent)
        array = self.optional(request, field, parent)
        assert array is not None
        return array

    def column(self, request: Wire, field: str, parent: str = "", *, of_numbers: bool = False) -> Column | None:
        """An inline array may hold any one kind of value, unless it is `of_numbers`."""
        value, pointer = self._value(request, field, parent), f"{parent}/{field}"
        if value is None:
            return None
        if self.table is None:
            place = Place(pointer)
            series = inline_numbers(value, place) if of_numbers else inline_column(value, place, self.limits)
            found = Column(series, place)
            reserve(BYTES_PER_CELL * len(found.series))
        else:
            found = self._one_column(value, pointer)
            self.roles.setdefault(found.series.name, field)
        self.check_length(len(found.series), pointer)
        return found

    def required_column(self, request: Wire, field: str, parent: str = "", *, of_numbers: bool = False) -> Column:
        self.need(request, field, parent)
        found = self.column(request, field, parent, of_numbers=of_numbers)
        assert found is not None
        return found

    def _one_column(self, value: Any, pointer: str) -> Column:
        frame = self._select(value, pointer)
        if frame.width > 1:
            raise Invalid.at(pointer, "Expected the name of one column.")
        return Column(frame.to_series(), Place(pointer, frame.columns))

    def row_name(self, place: Place, row: int) -> str:
        """What a message calls a row of a column."""
        return str(self.table.origin(place.columns[0], row)) if self.table else f"{place.pointer}/{row}"

    def truth(self, request: Wire, field: str, models: Mapping[str, Wire] | None = None) -> Array:
        """Is read first, since it may leave out empty rows. `models` hold the predictions, by their pointers."""
        self.skip_empty_rows(request, field, models)
        return self.required(request, field)

    def skip_empty_rows(self, request: Wire, field: str, models: Mapping[str, Wire] | None = None) -> None:
        """Those that lack this field and every prediction; without `models`, those that hold nothing at all."""
        self.need(request, field)
        table, pointer = self.table, f"/{field}"
        if table and not self.label_separator:
            first = self._select(self._value(request, field), pointer).to_series()
            if first.has_nulls():
                in_use = self._select(self._columns_in_use(request, field, models), pointer)
                self.table, self._selected = without_empty_rows(table, in_use, Place(pointer, [first.name])), None
                if n_skipped := table.n_rows - self.table.n_rows:
                    self.notes.add("skipped_rows", f"Rows that hold only missing values were skipped: {n_skipped:,}.")

    def _columns_in_use(self, request: Wire, field: str, models: Mapping[str, Wire] | None) -> list[str]:
        assert self.table is not None
        if models is None:
            return [name for name in self.table.names if not is_row_index(name)] or self.table.names
        names = self.column_names(self._value(request, field), f"/{field}")
        for pointer, model in models.items():
            for output in type(model).model_fields.keys() & {"y_pred", "y_score"}:
                names += self.column_names(self._value(model, output, pointer), f"{pointer}/{output}")
        return list(dict.fromkeys(names))

    def features(self, value: Any, pointer: str) -> Array:
        """A matrix in which null is a gap."""
        array = self._from_table(value, pointer) if self.table else inline_array(value, Place(pointer), gaps=True)
        self._count(array, pointer)
        return array

    def _count(self, array: Array, pointer: str) -> None:
        self.check_length(len(array), pointer)
        # A table's columns, and lists of labels, were reserved before they were read.
        if self.table is None and array.naming != "members":
            # Labels of one byte each stay that small.
            each = BYTES_PER_CELL // 4 if array.values.itemsize == 1 and not array.is_matrix else BYTES_PER_CELL
            reserve(each * array.values.size)

    def categories(self, value: Any, pointer: str) -> Coded:
        if self.table is None:
            found = inline_categories(value, Place(pointer), self.limits)
            reserve(BYTES_PER_CELL * len(found))
        else:
            found = column_categories(*self._one_column(value, pointer))
        self.check_length(len(found), pointer)
        return found.take(self._stand_ins) if self.table is None and self._stand_ins is not None else found

    def _select(self, value: Any, pointer: str) -> pl.DataFrame:
        assert self.table is not None
        names = self.column_names(value, pointer)
        if len(set(names)) < len(names):
            raise Invalid.at(pointer, "A column is named twice.")
        # The truth is looked at before it is read.
        if self._selected is None or self._selected.columns != names:
            reserve(BYTES_PER_CELL * self.table.n_rows * len(names))
            self._selected = self.table.select(names)
        return self._selected

    def _from_table(self, value: Any, pointer: str, *, are_lists: bool = False) -> Array:
        assert self.table is not None
        frame, room = self._select(value, pointer), partial(self.make_room, pointer)
        return table_array(self.table, frame, value, pointer, room, are_lists=are_lists)

    def column_names(self, value: Any, pointer: str) -> list[str]:
        """The columns that a field names: none if it is absent or inline."""
        if self.table is None or value is None:
            return []
        taken = [name for name, field in self.roles.items() if not pointer.endswith(f"/{field}")]
        return named_columns(self.table, value, pointer, taken)

    def make_room(self, pointer: str, n_cells: int) -> None:
        self.limits.check("max_cells", n_cells, pointer, "cells")
        reserve(BYTES_PER_CELL * n_cells)

    def check_length(self, length: int, pointer: str) -> None:
        self._first = self._first or (pointer, length)
        if length != self._first[1]:
            raise Invalid.at(pointer, f"This has {length:,} rows, but {self._first[0]} has {self._first[1]:,}.")

    def groups(self, request: Wire) -> Coded | None:
        try:
            groups = self.optional(request, "groups")
            return None if groups is None else groups.labels()
        except Invalid as error:
            if request.given("groups"):
                raise
            advice = "A column called groups is used as such. To leave it unused, set groups to null."
            raise Invalid(f"{error.detail} {advice}", error.faults) from None

    def weights(self, request: Wire) -> Floats | None:
        """The non-zero weights. From here on, `keep` leaves out the other rows."""
        array = self.optional(request, "sample_weight")
        if array is None:
            return None
        weights = array.weights()
        if not weights.all():
            self.kept = np.flatnonzero(weights) if self.kept is None else self.kept[weights[self.kept] > 0]
        return self.keep(weights)

    def keep(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.kept is None else values[self.kept]

    def kept_groups(self, request: Wire) -> Indices | None:
        if self.gathering is not None:
            if (column := self.column(request, "groups")) is None:
                return None
            return self.gathering.labels(column_categories(*column), column.place, required=True).codes
        groups = self.groups(request)
        return None if groups is None else self.keep_labels(groups).codes

    def keep_labels(self, labels: Coded) -> Coded:
        return labels if self.kept is None else labels.take(self.kept)
