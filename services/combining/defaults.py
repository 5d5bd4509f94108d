"""What a request need not say about its files and joins, because its family knows it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from scorewell.schemas.base import Join, RowsRequest
from scorewell.schemas.queries import ReadingOptions
from scorewell.services.combining.files import DATA
from scorewell.services.errors import Invalid, shown
from scorewell.services.families.table import family_of_request
from scorewell.services.inputs.body import validate
from scorewell.services.inputs.table import Table

# A longer array holds rows, and not the names of columns.
_BYTES_OF_NAMES = 4096


def _columns(field: str, value: Any) -> list[str]:
    """Those that a field names, or else the one of its own name."""
    if isinstance(value, msgspec.Raw) and len(value) < _BYTES_OF_NAMES:
        value = msgspec.json.decode(value)
    names = [value] if isinstance(value, str) else value
    return names if isinstance(names, list) and names and all(isinstance(name, str) for name in names) else [field]


@dataclass(frozen=True)
class TableDefaults:
    # The columns of `Family.key_fields`.
    key: Sequence[str] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)
    model_names: Collection[str] = ()
    has_context: bool = False

    @classmethod
    def of(cls, model: type[RowsRequest], fields: Mapping[str, Any]) -> "TableDefaults":
        """`fields` are those of a request of this model, and need not have been checked yet."""
        family = family_of_request(model, fields.get("task"))
        if family is None:
            return cls()
        key = [column for name in family.key_fields for column in _columns(name, fields.get(name))]
        models = fields.get("models")
        return cls(key, family.reading_defaults, list(models) if isinstance(models, dict) else (), family.has_context)

    def for_table(self, table: Table | None) -> "TableDefaults":
        """A single series needs no column that names it."""
        if table is None or not self.has_context:
            return self
        *of_series, last = self.key
        return replace(self, key=[*(name for name in of_series if table.lookup(name, "/join")), last])

    def options(self, options: ReadingOptions) -> ReadingOptions:
        """The defaults do not count as given, so a file that has no use for them does not refuse them."""
        if not self.reading:
            return options
        values = {name: value for name, value in self.reading.items() if not options.given(name)}
        return type(options).model_construct(options.model_fields_set, **options.model_dump() | values)

    def joins(self, request: RowsRequest, parts: Collection[str]) -> list[Join]:
        """Each with its `on` and `unmatched`. With a key, a form's further parts are joined without being named."""
        joins = request.join
        if joins is None and self.key:
            others = [part for part in parts if part != DATA]
            named = ({"part": part, "as": part if part in self.model_names else None} for part in others)
            joins = [validate(join, Join, "/join") for join in named]
        return [self._completed(join, f"/join/{number}") for number, join in enumerate(joins or ())]

    def _completed(self, join: Join, pointer: str) -> Join:
        on = join.on or list(self.key)
        if not on:
            raise Invalid.at(f"{pointer}/on", "Name the key: one or more columns that both tables have.")
        if join.unmatched == "skip" and self.key and not self.has_context and not self.names_only_whole(on):
            whole = shown(self.key[0])
            raise Invalid.at(
                f"{pointer}/unmatched",
                f"skip would drop a model's misses and wrong answers from within each {whole}, and so flatter it. "
                f"Set unmatched to keep. Only a join on {whole} alone may skip rows.",
            )
        return join.model_copy(update={"on": on, "unmatched": join.unmatched or self._unmatched(on)})

    def _unmatched(self, on: Sequence[str]) -> str:
        if self.has_context:
            is_by_row = self.key[-1].casefold() in map(str.casefold, on)
        else:
            is_by_row = len(on) > 1 and any(self.names_only_whole([name]) for name in on)
        return "keep" if is_by_row else "refuse"

    def names_only_whole(self, on: Sequence[str]) -> bool:
        """Whether a join on these columns treats all the rows of one of the family's rows alike."""
        return bool(self.key) and not self.has_context and [name.casefold() for name in on] == [self.key[0].casefold()]


NO_DEFAULTS = TableDefaults()
