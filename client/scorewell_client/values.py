"""What the objects of numpy, pandas, polars and Python mean in a request. None of those libraries is imported."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from .fields import Body


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns")


def file_name(data: Any) -> str:
    """What messages call a file. Bytes and data frames have no name."""
    return os.fspath(data) if isinstance(data, str | os.PathLike) else ""


def as_list(data: Any) -> list[Any]:
    """One file or data frame, or several, as from `Path.glob`."""
    is_several = isinstance(data, list | tuple | Iterator) and not hasattr(data, "read")
    return list(data) if is_several else [data]


def is_sparse(value: Any) -> bool:
    return hasattr(value, "toarray")


def is_ordered(values: Any) -> bool:
    """Whether these are categories with an order of their own."""
    dtype = getattr(values, "dtype", None)
    return bool(getattr(dtype, "ordered", False)) or type(dtype).__name__ == "Enum"


def by_name(frame: Any) -> Body:
    columns = {str(name): frame[name] for name in frame.columns}
    if len(columns) < len(frame.columns):
        raise ValueError("Two columns of a data frame have the same name. Rename one.")
    return columns


def columns_or_matrix(frame: Any) -> Any:
    """pandas and polars number the columns of a frame that is made from a bare matrix. Such names say nothing."""
    numbers = range(len(frame.columns))
    is_numbered = list(frame.columns) in (list(numbers), [f"column_{number}" for number in numbers])
    return frame.to_numpy() if is_numbered else by_name(frame)


def simpler(value: Any) -> Any:
    """One step from an object that JSON lacks towards lists, dicts and single values."""
    if is_frame(value):
        return columns_or_matrix(value)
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
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"A {kind} cannot be part of a request.")


def plain(value: Any) -> Any:
    """A copy that holds only what JSON has. A gap is None, and scikit-learn's C=inf is "inf"."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        if math.isnan(value):
            return None
        return str(float(value)) if math.isinf(value) else float(value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {plain_key(key): plain(item) for key, item in value.items()}
    if isinstance(value, str):
        # str() would give the name of an enum's member, and not its value.
        return str.__str__(value)
    return int(value) if isinstance(value, int) else plain(simpler(value))


def plain_key(key: Any) -> str:
    key = plain(key)
    return key if isinstance(key, str) else json.dumps(key)
