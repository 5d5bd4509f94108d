"""A call's arguments, sorted into the request, its files and how to read those."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .alignment import aligned
from .arguments import ReadingOptions
from .errors import Problem
from .fields import Body, map_arrays
from .sklearn_objects import splitter_form
from .values import as_list, by_name, is_frame, is_sparse, plain


@dataclass
class Call:
    # The options are plain values. The arrays are the caller's own, with their rows in one order.
    fields: Body
    # The files and data frames, by the name of their part: data, and one for each join.
    parts: dict[str, list[Any]]
    reading_options: Body

    @classmethod
    def of(cls, arguments: Mapping[str, Any], max_cells: Callable[[], int]) -> "Call":
        fields = dict(arguments)
        reading_options = {name: fields.pop(name) for name in arguments if name in ReadingOptions.__annotations__}
        parts = _take_parts(fields)
        # What `predict` returns can be passed on as it is, but its notes are no field of a request.
        fields.pop("notes", None)
        if "cv" in fields:
            fields["cv"] = splitter_form(fields["cv"])
        if is_frame(fields.get("slices")):
            fields["slices"] = by_name(fields["slices"])

        def dense(pointer: str, array: Any) -> Any:
            return _dense(pointer, array, max_cells()) if is_sparse(array) else array

        fields = map_arrays(fields, dense, _option)
        has_column_names = "data" in parts or fields.get("dataset") is not None
        return cls(plain(fields) if has_column_names else aligned(fields), parts, reading_options)


def _take_parts(fields: Body) -> dict[str, list[Any]]:
    """Takes the files out of the fields. A join that held one then names its part."""
    parts = {"data": fields.pop("data", None)}
    for name in ("join", "where"):
        if isinstance(fields.get(name), Mapping):
            fields[name] = [fields[name]]
    of_models = _take_tables_of_models(fields)
    if of_models or fields.get("join") is not None:
        given = [] if fields.get("join") is None else as_list(fields["join"])
        joins = [dict(join) if isinstance(join, Mapping) else {"data": join} for join in given]
        # What `predict` returns can be passed on as it is, and its joins are only counts.
        joins = of_models + [join for join in joins if "n_matched" not in join]
        for number, join in enumerate(joins, 1):
            if "data" in join:
                join["part"] = f"join {number}"
                parts[join["part"]] = join.pop("data")
            if isinstance(join.get("on"), str):
                join["on"] = [join["on"]]
        fields["join"] = joins
    files = {part: as_list(data) for part, data in parts.items() if data is not None}
    if not all(files.values()):
        raise ValueError("data is an empty list. Give at least one file or data frame.")
    return files


def _take_tables_of_models(fields: Body) -> list[Body]:
    """A model's own `data` or `dataset` is a join under its name."""
    models, joins = fields.get("models"), []
    if not isinstance(models, Mapping):
        return []
    fields["models"] = dict(models)
    for name, model in models.items():
        if isinstance(model, Mapping) and (table := {key: model[key] for key in ("data", "dataset") if key in model}):
            joins.append(table | {"as": name})
            fields["models"][name] = {key: value for key, value in model.items() if key not in table}
    return joins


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
