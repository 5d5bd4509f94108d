"""The columns that stand beside a search's predictions in their table, so that those can be sliced and joined."""

import re
from collections.abc import Iterable

import polars as pl

from scorewell.schemas.search import SearchRequest
from scorewell.services.checkpoints import reserve
from scorewell.services.errors import listed
from scorewell.services.inputs.records import is_records, read_records
from scorewell.services.inputs.source import Source
from scorewell.services.inputs.table import Table
from scorewell.services.inputs.unused_columns import is_flat, readable
from scorewell.services.notes import Notes
from scorewell.services.search.plan import Planned

# The table's own columns, and those that /metrics would give a role, in each spelling that it finds.
_RESERVED = re.compile(
    r"#?\s*(row|fold|groups|sample[_ ]weight|selection[_ ]bias|pos[_ ]label|y[_ ](true|pred|score)([_ ].*)?)\s*",
    re.IGNORECASE | re.DOTALL,
)
# These become y_true and sample_weight.
_OWN_ROLES = ("y", "sample_weight")
_INLINE_FIELDS = ("groups", "time")
# A column, and its copy as Parquet.
_BYTES_PER_CELL = 16


def keep_other_columns(planned: Planned, request: SearchRequest, source: Source) -> None:
    """Names them in the plan, and copies those that no dataset holds."""
    table = source.table or _records(request, source)
    names = [name for name in table.names if source.roles.get(name) not in _OWN_ROLES] if table else []
    n_that_fit = source.limits.max_cells // planned.plan.n_samples
    kept, roles = names[:n_that_fit], dict(source.roles)
    if planned.dataset_id is None:
        reserve(_BYTES_PER_CELL * planned.plan.n_samples * len(kept))
        columns = readable(table, kept) if table else []
        if source.table is None:
            # A slash keeps these apart from the records' keys. It is also how the client names the arrays of a file.
            inline = [_inline(request, field, source) for field in _INLINE_FIELDS if request.given(field)]
            roles |= {column.name: column.name.removeprefix("/") for column in inline}
            columns = [column for column in columns if column.name not in roles] + inline
        kept = [column.name for column in columns]
        planned.other_columns = pl.DataFrame([column for column in columns if is_flat(column)])
    if left_out := sorted(set(names) - set(kept)):
        notes, why = Notes(), "They cannot be read, or are more than max_cells allows."
        notes.add("columns_not_kept", f"The table of predictions will lack the columns {listed(left_out)}. {why}")
        planned.plan.notes += notes.reply()
    stored = kept if planned.other_columns is None else planned.other_columns.columns
    planned.plan.other_columns = _free_names(stored, roles)


def _records(request: SearchRequest, source: Source) -> Table | None:
    return read_records(request.X, "/X", source.limits) if is_records(request.X) else None


def _inline(request: SearchRequest, field: str, source: Source) -> pl.Series:
    array = source.required(request, field).without_single_column()
    if array.dictionary is None:
        return pl.Series(f"/{field}", array.values)
    return pl.Series(f"/{field}", array.dictionary, strict=False).gather(array.values)


def _free_names(names: Iterable[str], roles: dict[str, str]) -> dict[str, str]:
    """What each column is called beside the predictions."""
    renamed = {name: name for name in names}
    taken = set(renamed)
    for name in renamed:
        role = roles.get(name)
        if role == "groups" and name in ("groups", "/groups"):
            renamed[name] = role
            continue
        free = role if role and name == f"/{role}" else name
        while _RESERVED.fullmatch(free) or (free != name and free in taken):
            free = f"input_{free}"
        renamed[name] = free
        taken.add(free)
    return renamed
