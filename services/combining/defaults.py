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
        unmatched = "refuse"
        if self.has_context:
            unmatched = "keep" if self.key[-1].casefold() in map(str.casefold, on) else "refuse"
        elif self.key:
            whole = self.key[0]
            names_whole = [name.casefold() == whole.casefold() for name in on]
            if join.unmatched == "skip" and not all(names_whole):
                raise Invalid.at(
                    f"{pointer}/unmatched",
                    f"skip would drop a model's misses and wrong answers from within each {shown(whole)}, and so "
                    f"flatter it. Set unmatched to keep. Only a join on {shown(whole)} alone may skip rows.",
                )
            if any(names_whole) and len(on) > 1:
                unmatched = "keep"
        return join.model_copy(update={"on": on, "unmatched": join.unmatched or unmatched})


NO_DEFAULTS = TableDefaults()
