"""A call's arguments, sorted into the request, its file and how to read that."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .alignment import aligned
from .arguments import ReadingOptions
from .errors import Problem
from .fields import Body, map_arrays
from .sklearn_objects import splitter_form
from .values import by_name, is_frame, is_sparse, plain


@dataclass
class Call:
    # The options are plain values. The arrays are the caller's own, with their rows in one order.
    fields: Body
    data: Any
    reading_options: Body

    @classmethod
    def of(cls, arguments: Mapping[str, Any], max_cells: Callable[[], int]) -> "Call":
        fields = dict(arguments)
        reading_options = {name: fields.pop(name) for name in arguments if name in ReadingOptions.__annotations__}
        data = fields.pop("data", None)
        # What `predict` returns can be passed on as it is, but its notes are no field of a request.
        fields.pop("notes", None)
        if "cv" in fields:
            fields["cv"] = splitter_form(fields["cv"])
        if is_frame(fields.get("slices")):
            fields["slices"] = by_name(fields["slices"])

        def dense(pointer: str, array: Any) -> Any:
            return _dense(pointer, array, max_cells()) if is_sparse(array) else array

        fields = map_arrays(fields, dense, _option)
        has_column_names = data is not None or fields.get("dataset") is not None
        return cls(plain(fields) if has_column_names else aligned(fields), data, reading_options)


def _option(pointer: str, value: Any) -> Any:
    try:
        return plain(value)
    except TypeError as error:
        raise TypeError(f"{pointer}: {error}") from None


def _dense(pointer: str, matrix: Any, max_cells: int) -> Any:
    n_cells = matrix.shape[0] * matrix.shape[1] if matrix.ndim == 2 else matrix.shape[0]
    if n_cells > max_cells:
        detail = f"A sparse matrix is made dense, and this comes to {n_cells:,} cells"
        raise Problem.at(pointer, f"{detail}; the limit (max_cells) is {max_cells:,}.")
    return matrix.toarray()
