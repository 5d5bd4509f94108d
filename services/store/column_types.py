"""The types of a dataset's columns: how they are stored, and how an earlier piece takes on the later ones."""

import hashlib
import io

import polars as pl


def pack_types(frame: pl.DataFrame) -> bytes:
    """As a Parquet file without rows, which later versions of polars can read too."""
    file = io.BytesIO()
    frame.clear().write_parquet(file)
    return file.getvalue()


def unpack_types(packed: bytes) -> dict[str, pl.DataType]:
    return dict(pl.read_parquet_schema(io.BytesIO(packed)))


def layout_of(frame: pl.DataFrame) -> str:
    """Pieces with the same layout can be merged, and no value changes. Further categories change none either."""
    types = ["Enum" if dtype == pl.Enum else str(dtype) for dtype in frame.dtypes]
    return hashlib.sha256(repr(types).encode()).hexdigest()


def gaps(name: str, n_rows: int, dtype: pl.DataType) -> pl.Series:
    return pl.Series(name, dtype=dtype).clear(n_rows)


def as_type(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """`dtype` is the column's own type, or one that appended rows have widened it to."""
    if column.dtype == dtype:
        return column
    # A column of text takes another type only while it holds nothing but gaps and their marks, such as NA.
    if column.dtype == pl.String or column.null_count() == len(column):
        return gaps(column.name, len(column), dtype)
    # Every value fits. A strict cast would only refuse records whose keys are in another order.
    return (column.cast(pl.String) if column.dtype == pl.Enum else column).cast(dtype, strict=False)
