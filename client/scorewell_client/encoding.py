"""Lists, arrays and data frames as JSON or Arrow, using only the libraries that the caller already has."""

import io
import json
import math
from datetime import date
from decimal import Decimal
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from .fields import Body, map_arrays

# From this many values up, Arrow is quicker than JSON.
ARROW_VALUES = 20_000


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns")


def _has_names(frame: Any) -> bool:
    """pandas and polars number the columns of a frame that is made from a bare matrix."""
    numbers = range(len(frame.columns))
    return list(frame.columns) not in (list(numbers), [f"column_{number}" for number in numbers])


def _by_name(frame: Any) -> Body:
    columns = {str(name): frame[name] for name in frame.columns}
    if len(columns) < len(frame.columns):
        raise ValueError("Two columns of a data frame have the same name. Rename one.")
    return columns


def _plain(value: Any) -> Any:
    if is_frame(value):
        return _by_name(value) if _has_names(value) else value.to_numpy().tolist()
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(value, method):
            return getattr(value, method)()
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if kind in ("Interval", "Period") or isinstance(value, date):
        return str(value)
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, range | set | frozenset):
        return list(value)
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


def _records(frame: Any) -> Any:
    return frame.to_dicts() if hasattr(frame, "to_dicts") else frame.to_dict("records")


def as_json(body: Body) -> str:
    body = body | {"X": _records(body["X"])} if is_frame(body.get("X")) else body
    try:
        return json.dumps(body, default=_plain, allow_nan=False, separators=(",", ":"))
    except ValueError:
        # JSON has no NaN or infinity. A gap is null, and scikit-learn's C=inf is "inf".
        spelling = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
        return json.dumps(json.loads(json.dumps(body, default=_plain), parse_constant=spelling.get))


def _write_arrow(columns: Body) -> bytes | None:
    """None without a library that writes Arrow, or where the values do not fit it."""
    buffer = io.BytesIO()
    try:
        if find_spec("pyarrow"):
            pa = import_module("pyarrow")
            table = pa.table({name: _arrow_column(pa, values) for name, values in columns.items()})
            with pa.ipc.new_file(buffer, table.schema) as writer:
                writer.write_table(table)
        elif find_spec("polars"):
            pl = import_module("polars")
            pl.DataFrame({name: _polars_column(pl, values) for name, values in columns.items()}).write_ipc(buffer)
    except Exception:
        # Mixed or ragged values: as JSON, they get the service's message about the place.
        return None
    return buffer.getvalue() or None


def _arrow_column(pa: Any, values: Any) -> Any:
    if isinstance(values, dict):
        return pa.StructArray.from_arrays(
            [_arrow_column(pa, column) for column in values.values()], list(map(str, values))
        )
    if getattr(values, "ndim", 1) == 2:
        return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    return values.to_arrow() if hasattr(values, "to_arrow") else pa.array(values)


def _polars_column(pl: Any, values: Any) -> Any:
    if isinstance(values, dict):
        return pl.DataFrame({str(name): _polars_column(pl, column) for name, column in values.items()}).to_struct()
    if not type(values).__module__.startswith("pandas"):
        return pl.Series(values)
    if _is_ordered(values):
        order = [str(category) for category in values.dtype.categories]
        return pl.Series(order, dtype=pl.Enum(order)).gather(pl.Series(values.array.codes).replace(-1, None))
    return pl.Series(values.to_numpy())


def _is_ordered(values: Any) -> bool:
    dtype = getattr(values, "dtype", None)
    return bool(getattr(dtype, "ordered", False)) or type(dtype).__name__ == "Enum"


def frame_file(frame: Any) -> bytes:
    """A pandas or polars data frame as a file. Its index is left out."""
    return _write_arrow(_by_name(frame)) or frame.to_csv(index=False).encode()


def _n_values(values: Any) -> int:
    if isinstance(values, dict):
        return sum(map(_n_values, values.values()))
    if hasattr(values, "shape"):
        return int(math.prod(values.shape))
    return len(values) * (len(values[0]) if len(values) and isinstance(values[0], list) else 1)


def as_arrow(body: Body) -> tuple[Body, bytes] | None:
    """Moves large arrays into a file, leaving their column names in the body."""
    columns: Body = {}

    def moved(pointer: str, value: Any) -> Any:
        if pointer == "/X" and is_frame(value):
            columns.update(_by_name(value))
            return [str(name) for name in value.columns]
        if is_frame(value):
            value = _by_name(value) if _has_names(value) else value.to_numpy()
        columns[pointer] = value
        return pointer

    named = map_arrays(body, moved)
    is_records = isinstance(body.get("X"), list) and body["X"] and isinstance(body["X"][0], dict)
    # JSON would lose the order of categories.
    has_order = any(_is_ordered(values) for pointer, values in columns.items() if pointer.startswith("/slices/"))
    is_large = sum(map(_n_values, columns.values())) >= ARROW_VALUES
    if is_records or "dataset" in body or not (is_large or has_order):
        return None
    if "estimator" in body:
        # A feature with the name of a role must not take that role.
        named = {"sample_weight": None, "groups": None} | named
    file = _write_arrow(columns)
    return None if file is None else (named, file)
