"""A request as its job gives it back: the fields that the caller set, without the rows."""

from typing import Any

import msgspec

from scorewell.schemas.base import Bulk, Wire


def without_rows(request: Wire, *, has_table: bool) -> dict[str, Any]:
    """Beside a table, the fields of rows hold the names of columns, and so they stay."""
    fields: dict[str, Any] = {}
    for name, field in type(request).model_fields.items():
        if name not in request.model_fields_set:
            continue
        value, holds_rows = getattr(request, name), any(isinstance(mark, Bulk) for mark in field.metadata)
        if isinstance(value, Wire):
            fields[name] = without_rows(value, has_table=has_table)
        elif not holds_rows:
            fields |= request.model_dump(include={name}, exclude_unset=True)
        elif has_table or value is None:
            fields[name] = msgspec.json.decode(value) if isinstance(value, msgspec.Raw) else value
    return fields
