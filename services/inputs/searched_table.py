"""What a table of a search's predictions says itself, so that a request need not repeat it and cannot forget it."""

from typing import Any, TypeVar

from scorewell.schemas.base import Wire
from scorewell.services.errors import Invalid
from scorewell.services.inputs.table import Table

Request = TypeVar("Request", bound=Wire)
_LARGEST_BIAS = 1000


def with_fields_of_table(request: Request, table: Table | None) -> Request:
    """A field that the request sets, even to null, stays as it is."""
    if table is None:
        return request
    fields: dict[str, Any] = {}
    models = getattr(request, "models", None)
    if {"row", "fold"} <= set(table.names):
        for name in ("y_true",) if models else ("y_true", "y_pred", "y_score"):
            is_spread = name not in table.names and sum(column.startswith(f"{name}_") for column in table.names) > 1
            if is_spread and _is_open(request, name):
                fields[name] = f"{name}_*"
        if "pos_label" in table.names and _is_open(request, "pos_label"):
            fields["pos_label"] = _pos_label(table)
    if "selection_bias" in table.names:
        if models:
            fields["models"] = {name: _with_bias(model, table) for name, model in models.items()}
        elif _is_open(request, "selection_bias"):
            fields["selection_bias"] = _selection_bias(table)
    return request.model_copy(update=fields) if fields else request


def _is_open(request: Wire, field: str) -> bool:
    return field in type(request).model_fields and field not in request.model_fields_set


def _with_bias(model: Wire, table: Table) -> Wire:
    """Of several models, the search's winner is the one that reads the search's own columns."""
    outputs = [getattr(model, name, None) for name in ("y_pred", "y_score")]
    is_winner = any(output in ("y_pred", "y_score", "y_pred_*", "y_score_*") for output in outputs)
    if is_winner and _is_open(model, "selection_bias"):
        return model.model_copy(update={"selection_bias": _selection_bias(table)})
    return model


def _pos_label(table: Table) -> Any:
    values = table.select(["pos_label"]).to_series()
    if values.dtype.is_nested() or values.n_unique() != 1 or not isinstance(values[0], int | str):
        detail = "The column pos_label must hold the same label in every row. To leave it unused, set pos_label."
        raise Invalid.at("/pos_label", detail)
    return values[0]


def _selection_bias(table: Table) -> float | None:
    """Where the tables of several searches were put together, the largest counts."""
    values = table.select(["selection_bias"]).to_series().drop_nulls()
    if values.is_empty():
        return None
    if not values.dtype.is_numeric() or not values.is_between(0, _LARGEST_BIAS).all():
        detail = f"The column selection_bias must hold numbers from 0 to {_LARGEST_BIAS:,}."
        raise Invalid.at("/selection_bias", f"{detail} To leave it unused, set selection_bias to null.")
    return float(values.to_numpy().max())
