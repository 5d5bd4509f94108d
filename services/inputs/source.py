"""The one way a request's arrays are found, whether inline or as columns of a file or a dataset."""

import secrets
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from schemas.base import Wire
from services.errors import Invalid
from services.inputs.arrays import Array, Coded, Floats, Indices, Place
from services.inputs.body import decode
from services.inputs.json_arrays import read_array
from services.inputs.table import Table
from services.limits import Limits
from services.notes import Notes

# A column, its sorted copy and what is derived from them.
BYTES_PER_CELL = 32
_SELF_NAMED = ("y_true", "y_pred", "y_score", "sample_weight")


def seed_or_new(seed: int | None) -> int:
    # 31 bits fit every language's plain integer.
    return secrets.randbelow(2**31) if seed is None else seed


class Source:
    def __init__(
        self, limits: Limits, table: Table | None = None, reserve: Callable[[int], None] = lambda _: None
    ) -> None:
        """`reserve` is told how many bytes a step is about to need, and may wait for them."""
        self.limits, self.table, self.reserve = limits, table, reserve
        self.notes = Notes()
        # The rows of non-zero weight; None when that is all of them.
        self.kept: Indices | None = None
        self._first: tuple[str, int] | None = None
        for remark in table.remarks if table else ():
            self.notes.add(*remark)

    def optional(self, request: Wire, field: str, parent: str = "") -> Array | None:
        value, pointer = getattr(request, field), f"{parent}/{field}"
        if self.table and not parent and field in _SELF_NAMED and field not in request.model_fields_set:
            value = self.table.lookup(field, pointer)
        return None if value is None else self.read(value, pointer)

    def required(self, request: Wire, field: str, parent: str = "") -> Array:
        array = self.optional(request, field, parent)
        if array is None:
            hint = f" Name its column in the request. {self.table.describe()}" if self.table else ""
            raise Invalid.at(f"{parent}/{field}", f"{field} is required.{hint}")
        return array

    def read(self, value: Any, pointer: str, *, gaps: bool = False) -> Array:
        if self.table:
            names = self.column_names(value, pointer)
            self.reserve(BYTES_PER_CELL * self.table.n_rows * len(names))
            array = self.table.array(names, pointer, matrix=not isinstance(value, str), gaps=gaps)
        elif isinstance(value, msgspec.Raw | list):
            array = read_array(value, Place(pointer), gaps=gaps)
        else:
            hint = " A column name needs a file or a dataset." if isinstance(value, str) else ""
            raise Invalid.at(pointer, f"Expected an array.{hint}")
        self.check_length(len(array), pointer)
        return array

    def column_names(self, value: Any, pointer: str) -> list[str]:
        """The columns that a field names: none if it is absent or inline."""
        if self.table is None or value is None:
            return []
        names = decode(value, pointer) if isinstance(value, msgspec.Raw) else value
        names = [names] if isinstance(names, str) else names
        if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
            raise Invalid.at(pointer, "With a file or a dataset, this holds a column name or a list of them.")
        return [self.table.find(name, pointer) for name in names]

    def check_length(self, length: int, pointer: str) -> None:
        self._first = self._first or (pointer, length)
        if length != self._first[1]:
            raise Invalid.at(pointer, f"This has {length:,} rows, but {self._first[0]} has {self._first[1]:,}.")

    def groups(self, request: Wire) -> Coded | None:
        groups = self.optional(request, "groups")
        return None if groups is None else groups.labels()

    def weights(self, request: Wire) -> Floats | None:
        """The non-zero weights. From here on, `keep` leaves out the other rows."""
        array = self.optional(request, "sample_weight")
        if array is None:
            return None
        weights = array.weights()
        if not weights.all():
            self.kept = np.flatnonzero(weights)
        return self.keep(weights)

    def keep(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.kept is None else values[self.kept]

    def kept_groups(self, request: Wire) -> Indices | None:
        groups = self.groups(request)
        return None if groups is None else self.keep_labels(groups).codes

    def keep_labels(self, labels: Coded) -> Coded:
        return labels if self.kept is None else labels.take(self.kept)
