"""Datasets without HTTP around them."""

import io
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial

import polars as pl

from scorewell.schemas.queries import ReadingOptions
from scorewell.services.files.reader import FileReader
from scorewell.services.limits import Limits
from scorewell.services.store.items import Caller


def as_file(rows):
    """Text as it is, and columns as Parquet."""
    if isinstance(rows, str):
        return rows.encode()
    file = io.BytesIO()
    pl.DataFrame(rows).write_parquet(file)
    return file.getvalue()


@contextmanager
def read(rows, options):
    with ExitStack() as resources, tempfile.TemporaryFile() as file:
        file.write(as_file(rows))
        file.flush()
        yield FileReader(options, Limits(), resources).read(file)


def create(datasets, first, *others, **options):
    with read(first, ReadingOptions(**options)) as table:
        dataset = datasets.add(Caller(), table, ReadingOptions(**options))["id"]
    for rows in others:
        append(datasets, dataset, rows)
    return dataset


def append(datasets, dataset, rows, key=None):
    return datasets.append(Caller("", key, key), dataset, ReadingOptions(), partial(read, rows))


def whole(table):
    return table.select(table.names)


def stored(datasets, dataset):
    return whole(datasets.open("", dataset))
