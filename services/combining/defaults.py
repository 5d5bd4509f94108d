"""What a request need not say about its files and joins, because its family knows it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from scorewell.schemas.base import Join, RowsRequest
from scorewell.schemas.queries import ReadingOptions
from scorewell.services.combining.files import DATA
from scorewell.services.errors import Invalid, shown
from scorewell.services.families.table import family_of_request
from scorewell.services.inputs.body import validate


@dataclass(frozen=True)
class TableDefaults:
    # The columns of `Family.key_fields`.
    key: Sequence[str] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)
    model_names: Collection[str] = ()

    @classmethod
    def of(cls, model: type[RowsRequest], fields: Mapping[str, Any]) -> "TableDefaults":
        """`fields` are those of a request of this model, and need not have been checked yet."""
        family = family_of_request(model, fields.get("task"))
        if family is None:
            return cls()
        key = [fields[name] if isinstance(fields.get(name), str) else name for name in family.key_fields]
        models = fields.get("models")
        return cls(key, family.reading_defaults, list(models) if isinstance(models, dict) else ())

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
        if self.key:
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
