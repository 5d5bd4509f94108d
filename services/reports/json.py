"""Replies as JSON, written straight from numpy arrays."""

from typing import Any

import numpy as np
import orjson


def _contiguous(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist() if value.flags.c_contiguous else np.ascontiguousarray(value)
    raise TypeError(type(value))


def dumps(content: Any) -> bytes:
    # orjson writes infinity as null, which is how a curve shows the threshold that no score reaches.
    return orjson.dumps(content, _contiguous, orjson.OPT_SERIALIZE_NUMPY)
