"""The models of /compare and /gate, completed from the table of families."""

import operator
from copy import copy
from functools import reduce
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, create_model
from pydantic.fields import FieldInfo
from typing_extensions import TypeAliasType

from scorewell.schemas.base import Wire
from scorewell.schemas.decisions import DecisionRequest, Model, ModelBundles
from scorewell.services.families.table import comparable_families

Completed = TypeVar("Completed", bound=Wire)
Request = TypeVar("Request", bound=DecisionRequest)
Bundles = TypeVar("Bundles", bound=ModelBundles)
# A field's type, and its default and description.
Fields = dict[str, tuple[Any, FieldInfo]]


def _extended(base: type[Completed], fields: dict[str, Any], name: str | None = None) -> type[Completed]:
    return create_model(name or base.__name__, __base__=base, __doc__=base.__doc__, __module__=__name__, **fields)


def _lacking_fields(model: type[Wire], *, of_one_model: bool) -> Fields:
    """The fields of the families' own requests that a model lacks: those of one model, or all the others."""
    fields: Fields = {}
    for family in comparable_families().values():
        for name, field in family.request.model_fields.items():
            belongs_to_one_model = name in family.output_fields
            if belongs_to_one_model == of_one_model and name not in model.model_fields:
                fields[name] = field.annotation, copy(field)
    return fields


# These are made once, since the OpenAPI document knows each by its name.
_FAMILIES = comparable_families()
_OUTPUT_FIELDS = _lacking_fields(Model, of_one_model=True)
_MODEL = _extended(Model, _OUTPUT_FIELDS, "ModelOutputs") if _OUTPUT_FIELDS else Model
_BUNDLE_OF_TASK = {
    task: f"#/components/schemas/{family.reply.__name__}" for family in _FAMILIES.values() for task in family.tasks
}
_ANY_BUNDLE = reduce(operator.or_, [family.reply for family in _FAMILIES.values()])
_DISCRIMINATOR: dict[str, Any] = {"discriminator": {"propertyName": "task", "mapping": _BUNDLE_OF_TASK}}
ModelBundle = TypeAliasType("ModelBundle", Annotated[_ANY_BUNDLE, Field(json_schema_extra=_DISCRIMINATOR)])  # type: ignore[valid-type]


def completed_request(base: type[Request]) -> type[Request]:
    fields = _lacking_fields(base, of_one_model=False)
    fields["task"] = Literal[tuple(_FAMILIES)], copy(base.model_fields["task"])
    models: Any = dict[str, _MODEL]  # type: ignore[valid-type]
    if issubclass(base, Model):
        # Such a request may hold its one model's outputs itself, in place of `models`.
        fields |= _OUTPUT_FIELDS
        models = models | None
    fields["models"] = models, copy(base.model_fields["models"])
    return _extended(base, fields)


def completed_reply(base: type[Bundles]) -> type[Bundles]:
    return _extended(base, {"models": (dict[str, ModelBundle], ...)})
