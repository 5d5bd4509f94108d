"""What a request need not say about its files and joins, because its family knows it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from scorewell.schemas.base import Join, RowsRequest
from scorewell.schemas.queries import ReadingOptions
from scorewell.services.combining.files import DATA
from scorewell.services.errors import Invalid
from scorewell.services.families.join_rules import JoinRules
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
    join_rules: JoinRules = field(default_factory=JoinRules)
    reading: Mapping[str, Any] = field(default_factory=dict)
    model_names: Collection[str] = ()

    @classmethod
    def of(cls, model: type[RowsRequest], fields: Mapping[str, Any]) -> "TableDefaults":
        """`fields` are those of a request of this model, and need not have been checked yet."""
        family = family_of_request(model, fields.get("task"))
        if family is None:
            return cls()
        key = [column for name in family.key_fields for column in _columns(name, fields.get(name))]
        models = fields.get("models")
        model_names = list(models) if isinstance(models, dict) else ()
        return cls(family.join_rules(key), family.reading_defaults, model_names)

    def options(self, options: ReadingOptions) -> ReadingOptions:
        """The defaults do not count as given, so a file that has no use for them does not refuse them."""
        if not self.reading:
            return options
        values = {name: value for name, value in self.reading.items() if not options.given(name)}
        return type(options).model_construct(options.model_fields_set, **options.model_dump() | values)

    def joins(self, request: RowsRequest, table: Table | None, parts: Collection[str]) -> list[Join]:
        """Each with its `on` and `unmatched`. With a key, a form's further parts are joined without being named."""
        joins, rules = request.join, self.join_rules
        key = rules.key if table is None else rules.usual_key(table)
        if joins is None and key:
            others = [part for part in parts if part != DATA]
            named = ({"part": part, "as": part if part in self.model_names else None} for part in others)
            joins = [validate(join, Join, "/join") for join in named]
        return [self._completed(join, key, f"/join/{number}") for number, join in enumerate(joins or ())]

    def _completed(self, join: Join, key: Sequence[str], pointer: str) -> Join:
        on = join.on or list(key)
        if not on:
            raise Invalid.at(f"{pointer}/on", "Name the key: one or more columns that both tables have.")
        if join.unmatched == "skip" and (reason := self.join_rules.reason_not_to_skip(on)):
            raise Invalid.at(f"{pointer}/unmatched", reason)
        usual = "keep" if self.join_rules.keeps_unmatched(on) else "refuse"
        return join.model_copy(update={"on": on, "unmatched": join.unmatched or usual})


NO_DEFAULTS = TableDefaults()
