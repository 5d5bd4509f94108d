"""TREC's run and qrels files, which have no header and whose cells stand between spaces or tabs."""

import re
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import IO

import polars as pl

from scorewell.schemas.queries import ReadingOptions
from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import Invalid, shown
from scorewell.services.files import even_lines
from scorewell.services.inputs.table import Table
from scorewell.services.limits import Limits

_BATCH_BYTES = 2**22
_BYTES_PER_CELL = 24
_HEAD_LINES = 20
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_ITERATION = r"(?:[Qq]?\d+(?:\.\d+)?|ITER|iter)"


@dataclass(frozen=True)
class Kind:
    title: str
    # Each cell's column. The second cell, which trec_eval ignores too, is not kept.
    names: tuple[str, ...]
    # The column that holds numbers.
    amount: str
    # A line that can be of this kind, and one that can hardly be of any other table.
    possible: str
    certain: str


_RUN = Kind(
    "run",
    ("query", "iteration", "item", "rank", "y_score", "tag"),
    "y_score",
    possible=rf"\S+ (?:{_ITERATION} \S+ {_NUMBER} \S+ \S+|Q0 \S+ {_NUMBER} .+)",
    certain=rf"\S+ Q0 \S+ {_NUMBER} {_NUMBER} \S+",
)
_QRELS = Kind(
    "qrels",
    ("query", "iteration", "item", "y_true"),
    "y_true",
    possible=rf"\S+ (?:{_ITERATION} \S+ [-+]?\d+(?:\.0*)?|Q?0 \S+ L?{_NUMBER})",
    certain=rf"\S+ (?:Q0 \S+|0 (?!{_NUMBER} )\S+) -?\d+",
)


def trec_kind(start: bytes, options: ReadingOptions) -> Kind | None:
    """Four numbers in a row could be any table, so they are qrels only where the option `trec` expects such files."""
    is_other_table = any(map(options.given, ("header", "delimiter", "decimal")))
    if options.trec is False or (is_other_table and not options.given("trec")):
        return None
    lines = (" ".join(line.split()) for line in start.decode(errors="replace").split("\n"))
    head = list(islice((line for line in lines if line and not line.startswith("#")), _HEAD_LINES))
    for kind in (_RUN, _QRELS) if head else ():
        # The first line is enough, and a later one that differs gets a message that names it.
        if options.trec and re.fullmatch(kind.possible, head[0]):
            return kind
        if all(re.fullmatch(kind.certain, line) for line in head):
            return kind
    return None


def read_trec(file: IO[bytes], kind: Kind, limits: Limits) -> Table:
    """Ids stay text, so that 007 and 7 are two items, as they are for trec_eval."""

    def columns(*names: str) -> tuple[pl.DataFrame, int]:
        frame = _evenly_spaced(file, kind, list(names), limits)
        return _spaced_anyhow(file, kind, list(names), limits) if frame is None else (frame, 0)

    frame, n_comments = columns("query", "item", kind.amount)
    remarks = []
    # A query's id could start with # too.
    if n_comments:
        remarks.append(("skipped_rows", f"Lines that start with # were skipped as comments: {n_comments:,}."))
    if kind is _QRELS and (n_negative := (frame.get_column("y_true") < 0).sum()):
        frame = frame.with_columns(pl.col("y_true").clip(0))
        remarks.append(("negative_judgements", f"Judgements below 0 were read as 0, not relevant: {n_negative:,}."))

    @cache
    def read(name: str) -> pl.Series:
        """A run's rank and tag are seldom used, so the file is read again for them."""
        column = (frame if name in frame.columns else columns(name)[0]).get_column(name)
        return column.cast(pl.Float64, strict=False) if name == "rank" else column

    table = Table.by_column([name for name in kind.names if name != "iteration"], frame.height, read)
    table.remarks, table.text_columns = remarks, ["query", "item"]
    return table


def _make_room(n_lines: int, n_earlier: int, kind: Kind, limits: Limits) -> None:
    limits.check("max_cells", (n_earlier + n_lines) * len(kind.names), "/data", "cells or more")
    reserve(_BYTES_PER_CELL * n_lines * len(kind.names))


def _evenly_spaced(file: IO[bytes], kind: Kind, names: list[str], limits: Limits) -> pl.DataFrame | None:
    """The quick way. None unless every line is sound, and has one space between its cells, or one tab."""
    schema = {name: pl.Float64 if name == kind.amount else pl.String for name in kind.names}
    # If each line has its last cell, the number of separators shows that none has more.
    positions = sorted({*map(kind.names.index, names), len(schema) - 1})
    batches, n_lines = [], 0
    for block in even_lines.blocks(file):
        text = block.text
        separator, other = ("\t", b" ") if b"\t" in text else (" ", b"\t")
        has_comments = b"#" in text and (text.startswith(b"#") or b"\n#" in text)
        if other in text or has_comments:
            return None
        _make_room(block.n_lines, n_lines, kind, limits)
        batch = block.split(separator, schema, positions)
        if batch is None or any(column.has_nulls() for column in batch):
            return None
        batches.append(batch[names])
        n_lines += block.n_lines
    frame = pl.concat(batches)
    return frame if kind.amount not in names or frame.get_column(kind.amount).is_finite().all() else None


def _spaced_anyhow(file: IO[bytes], kind: Kind, names: list[str], limits: Limits) -> tuple[pl.DataFrame, int]:
    """With the number of comments."""
    batches, n_lines, n_comments, width = [], 0, 0, len(kind.names)
    file.seek(0)
    for block in checked(iter(partial(file.readlines, _BATCH_BYTES), [])):
        _make_room(len(block), n_lines, kind, limits)
        text = pl.Series("text", block, pl.Binary).cast(pl.String)
        cells = pl.col("text").str.extract_all(r"[^ \t\n]+")
        lines = text.to_frame().with_row_index("line", n_lines + 1).filter(pl.col("text").str.contains(r"^\s*[^\s#]"))
        lines = lines.select("line", cells=cells)
        ragged = lines.filter(pl.col("cells").list.len() != width)
        if ragged.height:
            line, found = ragged.row(0)
            detail = f"Line {line:,} has {len(found)} cells, but a TREC {kind.title} file has {width}"
            raise Invalid.at("/data", f"{detail}: {', '.join(kind.names)}.")
        batch = lines.select("line", **{name: pl.col("cells").list.get(at) for at, name in enumerate(kind.names)})
        amounts = batch.get_column(kind.amount).cast(pl.Float64, strict=False)
        wrong = batch.filter(~amounts.is_finite().fill_null(False))
        if wrong.height:
            line, cell = wrong.select("line", kind.amount).row(0)
            detail = f"Line {line:,} of this TREC {kind.title} file has {shown(cell)} as its {kind.amount}"
            raise Invalid.at("/data", f"{detail}, which is not a finite number.")
        batches.append(batch.with_columns(amounts).select(names))
        n_lines += len(block)
        n_comments += int(text.str.contains(r"^\s*#").sum())
    return pl.concat(batches), n_comments
