"""One column as an array. A column of lists or of structs is a matrix."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from scorewell.services.checkpoints import checked
from scorewell.services.inputs.arrays import Array, Coded, Indices, Place, factorize
from scorewell.services.inputs.table import column_type

# Is told how many cells a matrix is about to take, and refuses too many.
Room = Callable[[int], None]

_SPARK_VECTOR = {"type", "size", "indices", "values"}
_SCORED_LABEL = {"label", "score"}
_MISSING = "The value is missing."


def column_array(series: pl.Series, place: Place, room: Room) -> Array:
    if series.null_count():
        may_be_lists = series.dtype == pl.String and series.str.contains("[,;|]").any()
        hint = " If the cells are lists of labels, and this one has none, set label_separator." if may_be_lists else ""
        place.refuse(series.is_null().to_numpy(), _MISSING + hint)
    if series.dtype == pl.Struct:
        if set(series.struct.fields) == _SPARK_VECTOR:
            return _spark_vectors(series, place, room)
        room(len(series) * len(series.struct.fields))
        matrix = matrix_of(series.struct.unnest(), place.pointer)
        return replace(matrix, naming="keys")
    if column_type(series.dtype) == "list":
        return _lists(series.arr.to_list() if series.dtype == pl.Array else series, place, room)
    return vector(series, place)


@dataclass(frozen=True, kw_only=True)
class _SomeRows(Place):
    """The place of some cells of a column. A fault names its row in the whole column."""

    rows: Indices

    def fault(self, detail: str, row: int | None = None, column: int | None = None) -> tuple[str, str]:
        return super().fault(detail, None if row is None else int(self.rows[row]), column)


def numbers_with_gaps(series: pl.Series, place: Place) -> Array:
    """A missing value becomes NaN."""
    if series.dtype.is_numeric() or not series.count():
        return Array(place, "number", series.cast(pl.Float64, strict=False).to_numpy())
    # Text is percentages, or has a stray word.
    rows, numbers = series.is_not_null().arg_true().to_numpy(), np.full(len(series), np.nan)
    numbers[rows] = vector(series.drop_nulls(), _SomeRows(place.pointer, place.columns, rows=rows)).numbers()
    return Array(place, "number", numbers)


def vector(series: pl.Series, place: Place) -> Array:
    kind = column_type(series.dtype)
    if kind in ("string", "date"):
        return Array(place, "string", *factorize(series.cast(pl.String)))
    if kind == "boolean":
        return Array(place, "boolean", series.to_numpy())
    if kind in ("list", "other"):
        raise place.invalid(f"Values of type {series.dtype.base_type()} are neither labels nor numbers.")
    exact = series.dtype.is_integer() and series.dtype not in (pl.Int128, pl.UInt128)
    return Array(place, "number", (series if exact else series.cast(pl.Float64)).to_numpy())


def matrix_of(frame: pl.DataFrame, pointer: str) -> Array:
    columns = []
    for series in checked(frame):
        place = Place(pointer, [series.name])
        if series.null_count():
            place.refuse(series.is_null().to_numpy(), _MISSING)
        columns.append(vector(series, place))
    # The reader of a file without a header makes these names up, so they say nothing about classes.
    are_made_up = all(re.fullmatch(r"column_\d+", name) for name in frame.columns)
    return side_by_side(columns, Place(pointer, frame.columns), [] if are_made_up else frame.columns)


def side_by_side(columns: list[Array], place: Place, names: list[str]) -> Array:
    if not columns:
        raise place.invalid("There are no columns.")
    if len(columns) == 1 and columns[0].kind == "string" and not columns[0].is_matrix:
        return replace(columns[0], names=names)
    if all(column.kind == "boolean" and not column.is_matrix for column in columns):
        return Array(place, "boolean", np.column_stack([column.values for column in columns]), names=names)
    return Array(place, "number", np.column_stack([column.numbers() for column in columns]), names=names)


def members(n_rows: int, rows: Indices, labels: Coded, place: Place, room: Room) -> Array:
    """Lists of labels as a boolean matrix. `rows` says which row each of `labels` stands in."""
    room(n_rows * len(labels.values))
    matrix = np.zeros((n_rows, len(labels.values)), bool)
    matrix[rows, labels.codes] = True
    if np.count_nonzero(matrix) < len(rows):
        detail = "A label stands twice in this list. For a sequence of tags or several outputs, send each as a row."
        place.refuse(matrix.sum(1) < np.bincount(rows, minlength=n_rows), detail)
    return Array(place.for_width(len(labels.values)), "boolean", matrix, names=labels.values, naming="members")


def _items(lists: pl.Series) -> tuple[Indices, pl.Series]:
    """Every item, and the row that it stands in."""
    lengths = lists.list.len()
    return np.repeat(np.arange(len(lists)), lengths.to_numpy()), lists.filter(lengths > 0).explode()


def _lists(lists: pl.Series, place: Place, room: Room) -> Array:
    lengths = lists.list.len().to_numpy()
    room(int(lengths.sum()))
    rows, items = _items(lists)
    if not len(items):
        return members(len(lists), rows, Coded(rows, [], "string"), place, room)
    if items.null_count():
        place.refuse(np.isin(np.arange(len(lists)), rows[items.is_null().to_numpy()]), "The list holds a gap.")
    if items.dtype == pl.Struct and set(items.struct.fields) == _SCORED_LABEL:
        return _scored_labels(lengths, rows, items, place, room)
    cells, uneven = vector(items, place), lengths != lengths[0]
    if cells.kind == "string" or (uneven.any() and _are_class_numbers(lists, items)):
        return members(len(lists), rows, cells.labels(), place, room)
    place.refuse(uneven, f"Expected a row of {lengths[0]} values, like the first.")
    return Array(place.for_width(int(lengths[0])), cells.kind, cells.values.reshape(len(lists), -1))


def _are_class_numbers(lists: pl.Series, items: pl.Series) -> bool:
    """Whether uneven rows name classes, as [0, 2] and [1] do, rather than being a 0/1 matrix with a short row."""
    if not items.dtype.is_integer() or (lists.list.n_unique() != lists.list.len()).any():
        return False
    return not items.is_in([0, 1]).all() or bool((lists.list.len() == 0).any())


def _scored_labels(lengths: Indices, rows: Indices, items: pl.Series, place: Place, room: Room) -> Array:
    """Hugging Face pipelines give a label and a score for each class, from the highest score down."""
    if items.struct.field("label").null_count():
        raise place.invalid("A score has no label.")
    labels = vector(items.struct.field("label"), place).labels()
    listed = members(len(lengths), rows, labels, place, room)
    incomplete = ~listed.values.all(1) | (lengths != len(labels.values))
    place.refuse(incomplete, f"Expected one score for each of the {len(labels.values)} labels.")
    scores = np.empty(listed.values.shape)
    scores[rows, labels.codes] = vector(items.struct.field("score"), place).numbers()
    return Array(listed.place, "number", scores, names=[str(label) for label in labels.values], naming="keys")


def _spark_vectors(vectors: pl.Series, place: Place, room: Room) -> Array:
    """A dense vector has only `values`. A sparse one also has its `size`, and the values' `indices`."""
    values, indices = (vectors.struct.field(name) for name in ("values", "indices"))
    not_vectors = "This is not a whole Spark vector."
    if values.dtype != pl.List or values.null_count():
        raise place.invalid(not_vectors)
    is_dense = indices.is_null().to_numpy()
    if is_dense.all():
        return _lists(values, place, room)
    if indices.dtype not in (pl.List(pl.Int32), pl.List(pl.Int64)):
        raise place.invalid(not_vectors)
    counts = values.list.len()
    sizes = np.where(is_dense, counts, vectors.struct.field("size").cast(pl.Int64, strict=False).fill_null(-1))
    positions = pl.select(pl.lit(indices).fill_null(pl.int_ranges(0, pl.lit(counts)))).to_series()
    is_outside = (positions.list.max() >= sizes[0]) | (positions.list.min() < 0)
    is_broken = is_outside.fill_null(False) | (positions.list.drop_nulls().list.len() != counts)
    place.refuse(is_broken.to_numpy() | (sizes < 1), not_vectors)
    place.refuse(sizes != sizes[0], f"Expected a row of {sizes[0]} values, like the first.")
    room(len(vectors) * int(sizes[0]))
    matrix, (rows, columns) = np.zeros((len(vectors), sizes[0])), _items(positions)
    matrix[rows, columns.to_numpy()] = vector(_items(values)[1], place).numbers(gaps=True)
    return Array(place.for_width(int(sizes[0])), "number", matrix)
