"""Building blocks of every request and reply."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    PlainValidator,
    TypeAdapter,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema
from typing_extensions import TypeAliasType


class Wire(BaseModel):
    """Nothing is ignored and nothing is converted."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, serialize_by_alias=True)

    def given(self, name: str) -> bool:
        """Whether the caller set this field; null counts as leaving it out."""
        return name in self.model_fields_set and getattr(self, name) is not None


def _whole(value: Any) -> Any:
    # JSON has one kind of number, and some encoders write 5 as 5.0.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _label(value: Any) -> Any:
    value = _whole(value)
    if isinstance(value, str) or (isinstance(value, int) and -(2**63) <= value < 2**64):
        return value
    raise ValueError("A label is an integer of at most 64 bits, a string or a boolean")


def _one_line(name: str) -> str:
    if any(character < " " for character in name):
        raise ValueError("A name is one line of text, without control characters")
    return name


Item = TypeVar("Item")
# A list that a caller fills. Its check ends at the first bad item, since a million errors would take seconds to make.
Items = Annotated[list[Item], Field(fail_fast=True)]
Count = Annotated[int, Field(ge=1, le=2**53), BeforeValidator(_whole)]
Size = Annotated[int, Field(ge=0, le=2**53), BeforeValidator(_whole)]
TwoOrMore = Annotated[int, Field(ge=2, le=2**53), BeforeValidator(_whole)]
Seed = Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_whole)]
Label = Annotated[Any, PlainValidator(_label, json_schema_input_type=int | str | bool)]
Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_one_line)]
Scalar = int | float | str | bool
# Aliases of this kind have names in the OpenAPI document, by which `app.generators` finds them.
ReplyLabel = TypeAliasType("ReplyLabel", int | str | bool)
SliceValue = TypeAliasType("SliceValue", Scalar)
# A reply as the services build it. Its model only documents it, since checking one would cost more than making it.
Reply = dict[str, Any]


@dataclass(frozen=True)
class Bulk:
    """Marks a field that holds rows. Pydantic only documents `shape`; `services.inputs` reads and checks it."""

    shape: Any

    def __get_pydantic_json_schema__(self, _: CoreSchema, __: GetJsonSchemaHandler) -> JsonSchemaValue:
        # A string is a column name, and a list of strings is also a list of column names.
        return TypeAdapter(self.shape | str).json_schema()


_Labels = list[int] | list[str] | list[bool]
Labels = Annotated[Any, Bulk(_Labels)]
_Named = dict[str, list[float]]
LabelsOrMatrix = Annotated[Any, Bulk(_Labels | list[list[int]] | list[list[str]] | _Named)]
Numbers = Annotated[Any, Bulk(list[float])]
NumbersWithGaps = Annotated[Any, Bulk(list[float | None])]
NumbersOrMatrix = Annotated[Any, Bulk(list[float] | list[list[float]] | list[str] | _Named)]
Targets = Annotated[
    Any, Bulk(list[float | None] | list[str] | list[bool] | list[list[float]] | list[list[str]] | _Named)
]
Features = Annotated[Any, Bulk(list[list[float | None]] | list[dict[str, Scalar | None]] | list[str])]


AllLabels = Annotated[
    Items[Label] | None, Field(min_length=1, description="All classes. Needed where one of them has a name such as NA.")
]


def names_from(table: str) -> Any:
    """Marks a string as a key of a service table, whose names the OpenAPI document then lists."""
    return Field(json_schema_extra={"x-names": table})


class Join(Wire):
    """Another table, whose columns are added to the rows that have the same key."""

    dataset: str | None = Field(None, description="The id of an upload.")
    part: Name | None = Field(None, description="In place of `dataset`: the name of a file's part in the same form.")
    on: Items[str] | None = Field(
        None,
        min_length=1,
        max_length=20,
        description="The key: columns that both tables have. A ranking has a default.",
    )
    as_: Name | None = Field(None, alias="as", description="With `new`, its column `y_score` is called `new.y_score`.")
    unmatched: Literal["refuse", "skip", "keep"] | None = Field(
        None,
        description="For rows without a partner. Default: `refuse`, but `keep` for ranked items and for forecasts.",
    )

    @model_validator(mode="after")
    def _has_one_table(self) -> Self:
        if (self.dataset is None) == (self.part is None):
            raise ValueError("A join names either a dataset or a part")
        return self


class Condition(Wire):
    """Keeps the rows whose value lies between `min` and `max`, both included, or is one of `in`."""

    column: str
    min: int | float | str | None = Field(None, description="A number, a text, or a date such as `2026-03-01`.")
    max: int | float | str | None = Field(None, description="A date without a time of day includes that whole day.")
    in_: Items[Scalar] | None = Field(None, alias="in", min_length=1)

    @model_validator(mode="after")
    def _has_one_test(self) -> Self:
        if (self.min is None and self.max is None) == (self.in_ is None):
            raise ValueError("A condition has min, max or both, or else in")
        return self


class RowsRequest(Wire):
    """A request whose arrays may instead be columns of a table."""

    dataset: str | None = Field(None, description="The id of an upload. Array fields then hold column names.")
    join: Items[Join] | None = Field(None, max_length=100, description="Other tables, whose columns are added by key.")
    where: Items[Condition] | None = Field(None, max_length=100, description="Only rows that meet all of these count.")


class JoinCounts(Wire):
    n_matched: int = Field(description="The request's rows that have a partner.")
    n_only_left: int = Field(description="The request's rows that have none.")
    n_only_right: int = Field(description="The joined table's rows that have none.")


class RowsReply(Wire):
    """A reply to a request that may join tables."""

    join: list[JoinCounts] | None = Field(None, description="With `join`, one for each.")


class Note(Wire):
    code: Annotated[str, names_from("notes")]
    message: str
    metrics: list[str] = Field(description="The metrics that it concerns, if any.")


class Fault(Wire):
    pointer: str = Field(description="JSON pointer into the request, or the name of a query parameter or header.")
    detail: str


class Problem(Wire):
    """An error, as RFC 9457 describes it."""

    type: str
    title: str
    status: int
    detail: str
    errors: list[Fault] = Field(max_length=20)
