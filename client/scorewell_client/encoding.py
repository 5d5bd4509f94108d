"""Lists, arrays and data frames as JSON or Arrow, using only the libraries that the caller already has."""

import io
import json
import math
from importlib import import_module
from importlib.util import find_spec
from typing import Any

Body = dict[str, Any]

# From this many values up, Arrow is quicker than JSON.
ARROW_VALUES = 20_000
_ARRAY_FIELDS = ("y_true", "y_pred", "y_score", "sample_weight", "groups", "X", "y", "test_fold")


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns")


def _plain(value: Any) -> Any:
    if is_frame(value):
        return value.to_numpy().tolist()
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(value, method):
            return getattr(value, method)()
    if type(value).__name__ == "NAType":
        return None
    if isinstance(value, range):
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
            plain = {
                name: v.to_numpy() if type(v).__module__.startswith("pandas") else v for name, v in columns.items()
            }
            pl.DataFrame([pl.Series(name, values) for name, values in plain.items()]).write_ipc(buffer)
    except Exception:
        # Mixed or ragged values: as JSON, they get the service's message about the place.
        return None
    return buffer.getvalue() or None


def _arrow_column(pa: Any, values: Any) -> Any:
    if getattr(values, "ndim", 1) == 2:
        return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    return values.to_arrow() if hasattr(values, "to_arrow") else pa.array(values)


def frame_file(frame: Any) -> bytes:
    """A pandas or polars data frame as a file. Its index is left out."""
    return _write_arrow({str(name): frame[name] for name in frame.columns}) or frame.to_csv(index=False).encode()


def _n_values(values: Any) -> int:
    if hasattr(values, "shape"):
        return int(math.prod(values.shape))
    return len(values) * (len(values[0]) if len(values) and isinstance(values[0], list) else 1)


def as_arrow(body: Body) -> tuple[Body, bytes] | None:
    """Moves large arrays into a file, leaving their column names in the body."""
    columns: Body = {}

    def moved(part: Body, prefix: str, every: bool = False) -> Body:
        result = dict(part)
        for key, value in part.items():
            if isinstance(value, dict) and (key in ("models", "slices", "cv") or prefix == "/models"):
                result[key] = moved(value, f"{prefix}/{key}", every=key == "slices")
            elif (every or key in _ARRAY_FIELDS) and hasattr(value, "__len__") and not isinstance(value, str):
                if key == "X" and is_frame(value):
                    result[key] = [str(name) for name in value.columns]
                    columns.update({str(name): value[name] for name in value.columns})
                else:
                    result[key] = f"{prefix}/{key}"
                    columns[result[key]] = value.to_numpy() if is_frame(value) else value
        return result

    named = moved(body, "")
    is_records = isinstance(body.get("X"), list) and body["X"] and isinstance(body["X"][0], dict)
    if is_records or "dataset" in body or sum(map(_n_values, columns.values())) < ARROW_VALUES:
        return None
    if "sample_weight" in columns and "estimator" in body:
        # A feature of that name must not become the weights.
        named.setdefault("sample_weight", None)
    file = _write_arrow(columns)
    return None if file is None else (named, file)
