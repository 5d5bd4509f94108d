"""A JSON file as a table: records, columns by name, or any of the forms of pandas' `to_json`."""

import re
from typing import Any

import msgspec
import polars as pl

from scorewell.schemas.decisions import GateRequest
from scorewell.services.errors import Invalid, NoRows, listed, pointer_to
from scorewell.services.inputs.body import reserve_for_objects
from scorewell.services.inputs.json_objects import refuse_repeated_keys
from scorewell.services.inputs.records import is_records, json_column, read_records
from scorewell.services.inputs.table import Table
from scorewell.services.limits import Limits

_PLACE = "/data"
_OUTPUTS = ("y_true", "y_pred", "y_score")
_OPTIONS = GateRequest.model_fields.keys() - {*_OUTPUTS, "sample_weight", "groups"}


def is_json(start: bytes) -> bool:
    return b"".join(start.split()).startswith((b'{"', b'[{"', b"[["))


def read_json_table(text: bytes, limits: Limits) -> Table:
    reserve_for_objects(text)
    try:
        documents = msgspec.json.Decoder().decode_lines(text)
        is_one_array = len(documents) == 1 and isinstance(documents[0], list)
        rows = documents[0] if is_one_array else documents
        refuse_repeated_keys(text, rows, _PLACE)
    except (msgspec.DecodeError, RecursionError) as error:
        offset = re.search(r"\(byte (\d+)", str(error))
        line = f"Line {len(text[: int(offset[1]) + 1].splitlines()):,}" if offset else "A line"
        raise Invalid.at(_PLACE, f"{line} is not valid JSON: {error}.") from None
    if isinstance(rows[0], list):
        return _from_rows([f"column_{position + 1}" for position in range(len(rows[0]))], rows, limits)
    if len(rows) > 1 or not isinstance(rows[0], dict):
        return read_records(rows, _PLACE, limits)
    return _from_object(rows[0], limits)


def _from_object(content: dict[str, Any], limits: Limits) -> Table:
    if _is_columns_body(content):
        return _from_columns_body(content, limits)
    # pandas' orient="split" and orient="table".
    if content.keys() - {"index"} == {"columns", "data"} and all(isinstance(part, list) for part in content.values()):
        return _from_rows([str(name) for name in content["columns"]], content["data"], limits)
    if content.keys() == {"schema", "data"} and is_records(content["data"]):
        return read_records(content["data"], _PLACE, limits)
    values = list(content.values())
    if all(isinstance(value, dict) for value in values) and not all(map(_is_named_columns, values)):
        return read_records(values, _PLACE, limits) if _is_by_row(content) else _from_indexed(content, limits)
    if len(values) == 1 and is_records(values[0]):
        return read_records(values[0], _PLACE, limits)
    columns = {name: _as_cells(value) for name, value in content.items() if value is not None}
    n_lists = sum(isinstance(cells, list) for cells in columns.values())
    # A single record has one value as its truth, and perhaps a list of scores.
    has_one_truth = "y_true" in columns and not isinstance(columns["y_true"], list)
    has_columns = n_lists >= 2 or n_lists == len(columns) == 1
    if has_columns and not has_one_truth:
        return _from_columns(columns, limits)
    return read_records([content], _PLACE, limits)


def _is_columns_body(content: dict[str, Any]) -> bool:
    """Whether this is {"columns": {"id": [...]}}, rather than pandas' form of one column that is called so."""
    columns = content.get("columns")
    if not isinstance(columns, dict) or not content.keys() <= {"columns", "name"}:
        return False
    return not columns or not all(key.isdecimal() for key in columns) or _is_named_columns(columns)


def _from_columns_body(content: dict[str, Any], limits: Limits) -> Table:
    if "name" in content:
        raise Invalid.at("/name", "A dataset's name is a query parameter, as in POST /datasets?name=March.")
    columns, n_rows = content["columns"], None
    for name, cells in columns.items():
        if not isinstance(cells, list):
            raise Invalid.at(pointer_to("/columns", name), "Expected an array, with a value for each row.")
        n_rows = len(cells) if n_rows is None else n_rows
        if len(cells) != n_rows:
            detail = f"This has {len(cells):,} rows, but the first column has {n_rows:,}."
            raise Invalid.at(pointer_to("/columns", name), detail)
    if n_rows is None:
        raise Invalid.at("/columns", "There are no columns, and so no rows.")
    if not n_rows:
        raise NoRows.at("/columns", "The columns hold no rows.")

    def column(name: str) -> pl.Series:
        return json_column("", columns[name], pointer_to("/columns", name), limits)

    return Table.by_column(list(columns), n_rows, column)


def _is_by_row(content: dict[str, dict[str, Any]]) -> bool:
    """Whether this is pandas' orient="index", rather than its default, which has a column under each key."""
    inner = next(iter(content.values()))
    if any(name in content for name in _OUTPUTS) or all(key.isdecimal() for key in inner):
        return False
    return any(name in inner for name in _OUTPUTS) or all(key.isdecimal() for key in content)


def _from_indexed(columns: dict[str, dict[str, Any]], limits: Limits) -> Table:
    index = list(next(iter(columns.values()), ()))
    are_aligned = all(list(cells) == index for cells in columns.values())
    if not are_aligned:
        index = list(dict.fromkeys(key for cells in columns.values() for key in cells))
    limits.check("max_cells", len(index) * len(columns), _PLACE, "cells")

    def column(name: str) -> pl.Series:
        cells = columns[name].values() if are_aligned else map(columns[name].get, index)
        return json_column(name, list(cells), _PLACE, limits)

    return Table.by_column(list(columns), len(index), column)


def _column_length(value: Any) -> int:
    """For an object of equally long lists, their length. Otherwise 0."""
    if not isinstance(value, dict) or not all(isinstance(column, list) for column in value.values()):
        return 0
    lengths = set(map(len, value.values()))
    return lengths.pop() if len(lengths) == 1 else 0


def _is_named_columns(value: dict[str, Any]) -> bool:
    """Whether these are columns by class, as the API takes them, rather than pandas' cells of lists by row."""
    # There are more rows than classes. Where there are equally many, pandas' keys are the rows' numbers.
    length = _column_length(value)
    return length > len(value) or (length == len(value) and not all(key.isdecimal() for key in value))


def _as_cells(value: Any) -> Any:
    if not _column_length(value):
        return value
    return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]


def _from_columns(members: dict[str, Any], limits: Limits) -> Table:
    options = [name for name in members if name in _OPTIONS]
    if "y_true" in members and options:
        raise Invalid.at(
            _PLACE,
            f"The file holds a whole request: beside its columns it has {listed(options)}. "
            "Send it as the JSON body, or give it to the command line as --request.",
        )
    n_rows = max(len(cells) for cells in members.values() if isinstance(cells, list))

    def column(name: str) -> pl.Series:
        # A single value, such as the model's name, holds for every row.
        cells = members[name] if isinstance(members[name], list) else [members[name]] * n_rows
        if len(cells) != n_rows:
            raise Invalid.at(pointer_to(_PLACE, name), f"This has {len(cells):,} rows, but others have {n_rows:,}.")
        return json_column(name, cells, _PLACE, limits)

    return Table.by_column(list(members), n_rows, column)


def _from_rows(names: list[str], rows: list[Any], limits: Limits) -> Table:
    if len(set(names)) < len(names):
        raise Invalid.at(_PLACE, "Two columns have the same name. Rename one.")
    for position, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != len(names):
            raise Invalid.at(pointer_to(_PLACE, position), f"Expected a row of {len(names)} values.")
    return read_records([dict(zip(names, row, strict=True)) for row in rows], _PLACE, limits)
