"""Shapes JSON Schemas so that openapi-generator makes Java and Go of them that compile and keep every digit.

A schema admits the same values before and after. tests/generated holds the generated clients to all of this.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

Schema = dict[str, Any]
# Without these, Go rounds to float32 and both languages cut integers to 32 bits.
_FORMATS = {"number": "double", "integer": "int64"}
# This constrains nothing. Beside `anyOf`, it makes the generator write `Object` or `interface{}` instead of a class
# for the union, which in Java does not compile if a member is a list. Validators and TypeScript still read `anyOf`.
_UNTYPED: Schema = {"items": {}}
# Inside a name such as LinearSVC or SGDClassifier.
_START_OF_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def portable(node: Any) -> Any:
    """A copy of a schema, or of anything that holds schemas, with sized numbers and untyped unions."""
    if isinstance(node, list):
        return [portable(item) for item in node]
    if not isinstance(node, dict):
        return node
    shaped = {key: portable(value) for key, value in node.items()}
    kind = node.get("type")
    if isinstance(kind, str) and kind in _FORMATS:
        return shaped | {"format": _FORMATS[kind]}
    members = [member for member in node.get("anyOf", []) if member.get("type") != "null"]
    if len(members) > 1 and "discriminator" not in node:
        return shaped | _UNTYPED
    return shaped


def exact_labels(schemas: dict[str, Schema]) -> dict[str, Schema]:
    """The labels and slice values of replies, each described both as a typed union and as an untyped one.

    Neither is enough alone: Go and Gson read an untyped integer as a double, and Jackson reads a typed 1 as true.
    The names decide which is tried first. Go and Jackson go by the alphabet, where `Primitive` comes before
    `interface{}` and after `Object`. Gson goes by position, and finds only members named before the union itself.
    """

    def union(name: str, *typed: str) -> Schema:
        # The generator drops an untyped member that has no description, and Jackson reads no null without the mark.
        untyped = schemas[name] | {"description": "The same values, without a class of their own."}
        return {"anyOf": [*map(reference, typed), untyped], "x-nullable": True}

    return {
        "Primitive": {"anyOf": schemas["ReplyLabel"]["anyOf"]},
        "Scalar": {"anyOf": portable([{"type": "number"}, {"type": "string"}, {"type": "boolean"}])},
        "ReplyLabel": union("ReplyLabel", "Primitive"),
        # With `Primitive` first, Gson would cut 1.5 to 1.
        "SliceValue": union("SliceValue", "Scalar", "Primitive"),
    }


def mention(forms: Iterable[str]) -> Schema:
    """Keywords for a string's schema that name these forms and refuse no string.

    Java's client imports the class of every form, which the generator writes only if something else names it too.
    """
    return {"not": {"anyOf": [reference(name) for name in forms]}}


def enum_schema(prefix: str, values: Sequence[str]) -> Schema:
    """Go's constants share one namespace and several enums hold `accuracy`, so each constant has a prefix."""
    names = [_START_OF_WORD.sub("_", f"{prefix}_{value}").replace("@", "_at_").upper() for value in values]
    return {"type": "string", "enum": values, "x-enum-varnames": names}
