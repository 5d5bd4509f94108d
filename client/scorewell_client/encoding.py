"""Lists, arrays and data frames as JSON or Arrow, using only the libraries that the caller already has."""

import io
import json
import math
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from .fields import Body, map_arrays
from .values import by_name, columns_or_matrix, is_frame, is_ordered, plain, simpler

# From this many values up, Arrow is quicker than JSON.
ARROW_VALUES = 20_000


def _records(frame: Any) -> Any:
    return frame.to_dicts() if hasattr(frame, "to_dicts") else frame.to_dict("records")


def as_json(body: Body) -> str:
    if is_frame(body.get("X")):
        body = body | {"X": _records(body["X"])}
    try:
        return json.dumps(body, default=simpler, allow_nan=False, separators=(",", ":"))
    except (ValueError, TypeError):
        # The slower way also spells NaN, infinity and keys such as numpy's integers.
        return json.dumps(plain(body))


def _write_arrow(columns: Body) -> bytes | None:
    """None without a library that writes Arrow, or where the values do not fit it."""
    buffer = io.BytesIO()
    try:
        if find_spec("pyarrow"):
            pa = import_module("pyarrow")
            table = pa.table({name: arrow_column(pa, values) for name, values in columns.items()})
            with pa.ipc.new_file(buffer, table.schema) as writer:
                writer.write_table(table)
        elif find_spec("polars"):
            pl = import_module("polars")
            pl.DataFrame({name: _polars_column(pl, values) for name, values in columns.items()}).write_ipc(buffer)
    except Exception:
        # Mixed or ragged values: as JSON, they get the service's message about the place.
        return None
    return buffer.getvalue() or None


def arrow_column(pa: Any, values: Any) -> Any:
    if isinstance(values, dict):
        return pa.StructArray.from_arrays(
            [arrow_column(pa, column) for column in values.values()], list(map(str, values))
        )
    if getattr(values, "ndim", 1) == 2:
        return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    return values.to_arrow() if hasattr(values, "to_arrow") else pa.array(values)


def _polars_column(pl: Any, values: Any) -> Any:
    if isinstance(values, dict):
        return pl.DataFrame({str(name): _polars_column(pl, column) for name, column in values.items()}).to_struct()
    if not type(values).__module__.startswith("pandas"):
        return pl.Series(values)
    if is_ordered(values):
        order = [str(category) for category in values.dtype.categories]
        return pl.Series(order, dtype=pl.Enum(order)).gather(pl.Series(values.array.codes).replace(-1, None))
    return pl.Series(values.to_numpy())


def frame_file(frame: Any) -> bytes:
    """A pandas or polars data frame as a file. Its index is left out."""
    return _write_arrow(by_name(frame)) or frame.to_csv(index=False).encode()


def parquet_frame(file: bytes) -> Any:
    """It is pandas' if that is installed and can read the file."""
    if find_spec("pandas") and find_spec("pyarrow"):
        return import_module("pandas").read_parquet(io.BytesIO(file))
    if find_spec("polars"):
        return import_module("polars").read_parquet(file)
    raise ImportError("A table of predictions needs pandas with pyarrow, or polars.")


def _n_values(values: Any) -> int:
    if isinstance(values, dict):
        return sum(map(_n_values, values.values()))
    if hasattr(values, "shape"):
        return int(math.prod(values.shape))
    is_matrix = isinstance(values, list | tuple) and len(values) > 0 and isinstance(values[0], list)
    return len(values) * len(values[0]) if is_matrix else len(values)


def as_arrow(body: Body) -> tuple[Body, bytes] | None:
    """Moves large arrays into a file, leaving their column names in the body."""
    columns: Body = {}

    def moved(pointer: str, value: Any) -> Any:
        if pointer == "/X" and is_frame(value):
            columns.update(by_name(value))
            return [str(name) for name in value.columns]
        if is_frame(value):
            value = columns_or_matrix(value)
        columns[pointer] = value
        return pointer

    named = map_arrays(body, moved)
    is_records = isinstance(body.get("X"), list) and body["X"] and isinstance(body["X"][0], dict)
    # JSON would lose the order of categories.
    has_order = any(is_ordered(values) for pointer, values in columns.items() if pointer.startswith("/slices/"))
    is_large = sum(map(_n_values, columns.values())) >= ARROW_VALUES
    needs_table = "dataset" in body or body.get("join") or body.get("where")
    if is_records or needs_table or not (is_large or has_order):
        return None
    if "X" in body and "y" in body:
        # A feature with the name of a role must not take that role.
        named = {"sample_weight": None, "groups": None} | named
    file = _write_arrow(columns)
    return None if file is None else (named, file)
