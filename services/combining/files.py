"""A request's files as tables. The reading options apply to each file that has a use for them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PureWindowsPath
from typing import IO

import polars as pl

from scorewell.schemas.queries import ReadingOptions
from scorewell.services.checkpoints import checked
from scorewell.services.combining.stacking import Piece, stacked
from scorewell.services.errors import IdleOption, Invalid, NoRows, shown
from scorewell.services.files.options import with_lists_split
from scorewell.services.files.reader import FileReader
from scorewell.services.inputs.table import Table
from scorewell.services.limits import Limits
from scorewell.services.wording import in_words

# The part that holds a request's own rows. Any other is for a join.
DATA = "data"
_SHOWN_CHARACTERS = 50
_FILES_IN_A_TITLE = 3


@dataclass(frozen=True)
class File:
    name: str
    # Reads it with some options. What must stay open while the table is in use goes on the exit stack.
    read: Callable[[ReadingOptions, ExitStack], Table]

    @classmethod
    def of(cls, name: str, opened: Callable[[ExitStack], IO[bytes]], limits: Limits) -> "File":
        return cls(name, lambda options, resources: FileReader(options, limits, resources).read(opened(resources)))


def read_parts(parts: Mapping[str, Sequence[File]], options: ReadingOptions, resources: ExitStack) -> dict[str, Table]:
    """One table for each part, whose files stand one below the other."""
    n_files = sum(map(len, parts.values()))
    if n_files <= 1:
        return {part: _with_title(files[0].read(options, resources), part, files) for part, files in parts.items()}
    reading = _Reading(with_lists_split(options), resources)
    tables = {part: _with_title(reading.table(part, files), part, files) for part, files in parts.items()}
    reading.refuse_idle_options(n_files)
    return tables


def _with_title(table: Table, part: str, files: Sequence[File]) -> Table:
    # The client calls a data frame after its part, for want of a name.
    named = [file for file in files if file.name not in ("", part)]
    # Reports get forwarded, so they leave out the folders. This class knows both kinds of slash.
    names = [PureWindowsPath(file.name).name[-_SHOWN_CHARACTERS:] for file in named]
    return replace(table, title=in_words(names, _FILES_IN_A_TITLE))


def _titles(part: str, files: Sequence[File]) -> list[str]:
    """What messages call the files. The end of a path says most, and a client may give every file the same name."""
    names = [file.name[-_SHOWN_CHARACTERS:] for file in files]
    if all(names) and len(set(names)) == len(names):
        return [shown(name) for name in names]
    if len(files) == 1:
        return [f"part {shown(part)}"]
    return [f"file {number + 1} of part {shown(part)}" for number in range(len(files))]


def _without(options: ReadingOptions, idle: IdleOption) -> ReadingOptions:
    # Options that rows inherit from a dataset have values, but do not count as given.
    values, given = options.model_dump(), set(options.model_fields_set)
    if idle.item is None:
        del values[idle.option]
        given.remove(idle.option)
    else:
        values[idle.option].remove(idle.item)
    return type(options).model_construct(given, **values)


class _Reading:
    def __init__(self, options: ReadingOptions, resources: ExitStack) -> None:
        self._options, self._resources = options, resources
        self._refusals: dict[tuple[str, str | None], IdleOption] = {}
        self._n_idle: Counter[tuple[str, str | None]] = Counter()
        self._n_empty = 0

    def table(self, part: str, files: Sequence[File]) -> Table:
        pieces, empty = [], []
        for title, file in checked(zip(_titles(part, files), files, strict=True)):
            try:
                pieces.append(self._piece(title, file))
            except NoRows:
                empty.append(title)
            except Invalid as error:
                faults = error.faults or [("/data", error.detail)]
                raise Invalid.of([(pointer, f"In {title}: {detail}") for pointer, detail in faults]) from None
        if not pieces:
            raise Invalid.at("/data", f"There are no rows in {' or '.join(empty[:3])}.")
        table = stacked(pieces)
        if empty:
            self._n_empty += len(empty)
            table.remarks.append(("skipped_rows", f"Files without rows were skipped: {len(empty):,}, as {empty[0]}."))
        return table

    def _piece(self, title: str, file: File) -> Piece:
        options, idle_options = self._options, {}
        while True:
            try:
                table = self._read(file, options)
                break
            except IdleOption as idle:
                idle_options[idle.option, idle.item] = idle
                options = _without(options, idle)
        self._refusals |= idle_options
        self._n_idle.update(idle_options.keys())
        return Piece(title, table, partial(self._as_text, file, options))

    def _read(self, file: File, options: ReadingOptions) -> Table:
        with ExitStack() as opened:
            table = file.read(options, opened)
            # Text is read whole, so a thousand such files need not stay open.
            if not table.from_text:
                self._resources.enter_context(opened.pop_all())
        return table

    def _as_text(self, file: File, options: ReadingOptions, name: str) -> pl.Series:
        as_text = options.model_copy(update={"text_columns": [*options.text_columns, name]})
        return self._read(file, as_text).select([name]).to_series()

    def refuse_idle_options(self, n_files: int) -> None:
        for option, n_idle in self._n_idle.items():
            if n_idle == n_files - self._n_empty:
                raise self._refusals[option]
