"""Where a request keeps its arrays."""

from collections.abc import Callable
from typing import Any

Body = dict[str, Any]
# Gets a value's JSON pointer and the value.
Change = Callable[[str, Any], Any]

# The rows of the first one that has an index set the order.
ARRAY_FIELDS: tuple[str, ...] = (
    "X",
    "y_true",
    "y",
    "y_pred",
    "y_score",
    "sample_weight",
    "groups",
    "time",
    "test_fold",
    "query",
    "item",
    "series",
    "y_lower",
    "y_upper",
)


def _unchanged(_: str, value: Any) -> Any:
    return value


def map_arrays(body: Body, change: Change, change_option: Change = _unchanged, pointer: str = "") -> Body:
    """The body with each array changed, and each other value too. A dict of columns is one array."""
    result = dict(body)
    arrays_first = [key for key in ARRAY_FIELDS if key in body] + [key for key in body if key not in ARRAY_FIELDS]
    for key in arrays_first:
        value, place = body[key], f"{pointer}/{key}"
        holds_fields = place in ("/models", "/slices", "/cv") or pointer in ("/models", "/slices")
        is_cut_column = pointer.startswith("/slices/") and key == "column"
        may_be_array = pointer == "/slices" or is_cut_column or key in ARRAY_FIELDS
        if holds_fields and isinstance(value, dict):
            result[key] = map_arrays(value, change, change_option, place)
        elif may_be_array and _is_array(value):
            result[key] = change(place, value)
        else:
            result[key] = change_option(place, value)
    return result


def _is_array(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def given(**fields: Any) -> Body:
    return {name: value for name, value in fields.items() if value is not None}
