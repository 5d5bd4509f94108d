"""A JSON body to a request model, leaving the arrays of rows undecoded for `json_arrays`."""

import re
from collections.abc import Iterator
from functools import cache
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec
import numpy as np
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from scorewell.schemas.base import Bulk
from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import MAX_FAULTS, Invalid, Malformed, listed, pointer_to, unknown
from scorewell.services.inputs.json_objects import members, refuse_repeated_keys
from scorewell.services.inputs.long_arrays import LONG_BYTES, Lifted
from scorewell.services.limits import Limits

Model = TypeVar("Model", bound=BaseModel)

# A key, another string, a bracket, or a stretch of plain values.
_STRUCTURE = re.compile(rb'(?P<key>"(?:[^"\\]|\\.)*+")\s*:|"(?:[^"\\]|\\.)*+"|[\[\]{}]|[^"\[\]{}]+')
_FEW_BYTES = 2**14
_BYTES_PER_OBJECT = 100
_ANY_KEY = None
# Where a model keeps rows: True for a field of rows, or the same for each member of an object.
RowFields = bool | dict[str | None, "RowFields"]
# A field of rows may be an object of named columns.
_ROWS_BY_NAME: RowFields = {_ANY_KEY: True}


def parse(body: bytes | memoryview, model: type[Model], limits: Limits) -> Model:
    row_fields = _row_fields(model) or {}
    fields = _with_long_arrays_read(body, row_fields, limits) or _decode_body(body, row_fields, limits)
    return validate(fields, model)


def _with_long_arrays_read(body: bytes | memoryview, row_fields: RowFields, limits: Limits) -> dict[str, Any] | None:
    lifted = Lifted.of(memoryview(body)) if len(body) > LONG_BYTES else None
    if lifted is None:
        return None
    try:
        fields = _decode_body(lifted.rest, row_fields, limits)
    except Malformed:
        # Its message must count the bytes of the whole body.
        return None
    return fields if lifted.put_back(fields) else None


def _decode_body(body: bytes | memoryview, row_fields: RowFields, limits: Limits) -> dict[str, Any]:
    try:
        return _decode_object(body, row_fields, "", limits)
    except msgspec.ValidationError:
        raise Invalid.at("", "The body must be a JSON object.") from None
    except msgspec.DecodeError as error:
        raise _malformed(bytes(body), error) from None
    except UnicodeDecodeError:
        raise Malformed("The body is not UTF-8.") from None
    except RecursionError:
        raise _too_deep("", limits) from None


def from_memory(fields: dict[str, Any], model: type[Model], limits: Limits) -> Model:
    """As `parse`, for a caller in this process. The options hold only what JSON has."""
    _check_options(fields, _row_fields(model) or {}, "", limits)
    return validate(fields, model)


def _check_options(fields: dict[str, Any], row_fields: Any, pointer: str, limits: Limits) -> None:
    limits.check("max_classes", len(fields), pointer, "keys in one object")
    for name, value in fields.items():
        inner = row_fields.get(name) or row_fields.get(_ANY_KEY)
        if not inner:
            _check_nesting(value, pointer_to(pointer, name), limits)
        elif isinstance(value, dict):
            _check_options(value, _ROWS_BY_NAME if inner is True else inner, pointer_to(pointer, name), limits)


def validate(fields: dict[str, Any], model: type[Model], pointer: str = "") -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        details = error.errors(include_url=False, include_input=False)[: 2 * MAX_FAULTS]
        faults = [_fault(detail, fields, model, pointer) for detail in details]
        # A union fails once for each of its members; the deepest complaint is the useful one.
        deepest = [fault for fault in faults if not any(other.startswith(fault[0] + "/") for other, _ in faults)]
        first_at_each_place: dict[str, str] = {}
        for place, detail in deepest:
            first_at_each_place.setdefault(place, detail)
        raise Invalid.of(list(first_at_each_place.items())) from None


def decode(raw: msgspec.Raw, pointer: str) -> Any:
    """Decodes a value whose syntax is known to be sound."""
    reserve_for_objects(raw)
    try:
        value = msgspec.json.decode(raw)
    except msgspec.ValidationError as error:
        indices = re.findall(r"\[(\d+)\]", str(error))
        raise Invalid.at(pointer_to(pointer, *indices), "A number is too large for a 64-bit float.") from None
    except (UnicodeDecodeError, msgspec.DecodeError):
        raise Malformed("The body is not UTF-8.", [(pointer, "A string is not valid UTF-8.")]) from None
    if isinstance(value, dict | list):
        refuse_repeated_keys(raw, value, pointer)
    return value


def reserve_for_objects(text: Any) -> None:
    """Before JSON is decoded to Python's objects, of which each item, list and record is one."""
    if len(text) > _FEW_BYTES:
        characters = np.frombuffer(text, np.uint8)
        pieces = np.split(characters, range(_FEW_BYTES * 64, len(text), _FEW_BYTES * 64))
        n_objects = sum(np.count_nonzero(piece == mark) for piece in pieces for mark in b",[{")
        reserve(_BYTES_PER_OBJECT * int(n_objects) + 2 * len(text))


def _decode_object(raw: Any, row_fields: Any, pointer: str, limits: Limits) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    found = members(raw, pointer)
    # Each one that is wrong makes an error, and pydantic makes them all before any is cut.
    limits.check("max_classes", len(found), pointer, "keys in one object")
    for name, member in checked(found.items()):
        inner = row_fields.get(name) or row_fields.get(_ANY_KEY)
        opening = memoryview(member)[0]
        if inner is True and opening == ord("["):
            fields[name] = member
        elif inner and opening == ord("{"):
            inner = _ROWS_BY_NAME if inner is True else inner
            fields[name] = _decode_object(member, inner, pointer_to(pointer, name), limits)
        else:
            fields[name] = decode(member, pointer_to(pointer, name))
            _check_nesting(fields[name], pointer_to(pointer, name), limits)
    return fields


def _check_nesting(value: Any, pointer: str, limits: Limits) -> None:
    level = [value]
    for _ in range(limits.max_nesting):
        containers = [item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)]
        if not containers:
            return
        level = [item for container in containers for item in container]
        if any(type(item) is int and not -(2**63) <= item < 2**64 for item in level):
            raise Invalid.at(pointer, "An integer has more than 64 bits.")
    raise _too_deep(pointer, limits)


def _too_deep(pointer: str, limits: Limits) -> Invalid:
    return Invalid.at(pointer, f"The JSON is nested too deeply; the limit (max_nesting) is {limits.max_nesting}.")


def _malformed(body: bytes, error: msgspec.DecodeError) -> Malformed:
    offset = re.search(r"byte (\d+)", str(error))
    if offset is None:
        return Malformed("The body is not JSON: it is empty or cut short.")
    at = int(offset[1])
    nearby = body[max(at - 2, 0) : at + 9].lower()
    if b"nan" not in nearby and b"inf" not in nearby:
        return Malformed(f"The body is not JSON: {str(error).removeprefix('JSON is malformed: ')}.")
    detail = "JSON has no NaN or Infinity."
    pointer = _pointer_at(body, at)
    place = f"{pointer} (byte {at})" if pointer else f"byte {at}"
    return Malformed(f"The body is not JSON at {place}: {detail}", [(pointer, detail)] if pointer else [])


def _pointer_at(body: bytes, at: int) -> str:
    """The place in the body that this byte is in. What stands before it is sound JSON."""
    steps: list[str | int] = []
    for token in checked(_STRUCTURE.finditer(body, 0, at)):
        text = token[0]
        if text in (b"[", b"{"):
            steps.append(0 if text == b"[" else "")
        elif text in (b"]", b"}"):
            steps.pop()
        elif not steps:
            continue
        elif token["key"]:
            steps[-1] = token["key"][1:-1].decode(errors="replace")
        elif isinstance(steps[-1], int) and not text.startswith(b'"'):
            steps[-1] += text.count(b",")
    return pointer_to("", *steps)


def _alternatives(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _alternatives(member)
    elif get_origin(annotation) is Annotated:
        yield from annotation.__metadata__
        yield from _alternatives(get_args(annotation)[0])
    else:
        yield annotation


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


@cache
def _row_fields(annotation: Any) -> RowFields:
    inside: dict[str | None, RowFields] = {}
    for option in _alternatives(annotation):
        if isinstance(option, Bulk):
            return True
        if _is_model(option):
            for name, field in option.model_fields.items():
                inside[name] = any(isinstance(mark, Bulk) for mark in field.metadata) or _row_fields(field.annotation)
        elif get_origin(option) is dict:
            inside[_ANY_KEY] = _row_fields(get_args(option)[1])
    return {name: inner for name, inner in inside.items() if inner} or False


def _field_names(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def _fault(error: ErrorDetails, fields: Any, model: Any, pointer: str) -> tuple[str, str]:
    """Follows pydantic's location through the request, skipping the steps that name a union's member."""
    options, siblings = [model], []
    for position, step in enumerate(error["loc"]):
        present = step in fields if isinstance(fields, dict) else isinstance(fields, list) and isinstance(step, int)
        is_the_missing_field = error["type"] == "missing" and position == len(error["loc"]) - 1
        if not present and not is_the_missing_field:
            continue
        pointer = pointer_to(pointer, step)
        fields = fields[step] if present else None
        models = [option for option in options if _is_model(option)]
        siblings = [name for option in models for name in _field_names(option)]
        inner = [option.model_fields[step].annotation for option in models if step in option.model_fields]
        inner += [get_args(option)[-1] for option in options if get_origin(option) in (list, dict)]
        options = [option for annotation in inner for option in _alternatives(annotation)]
    if error["type"] == "extra_forbidden":
        return pointer, unknown("field", str(error["loc"][-1]), siblings)
    if error["type"] == "model_type":
        names = [name for option in options if _is_model(option) for name in _field_names(option)]
        return pointer, f"Expected an object, whose fields are {listed(names)}."
    if error["type"] == "too_short":
        return (
            pointer,
            f"Expected {error['ctx']['min_length']} or more, found {error['ctx']['actual_length']}.",
        )
    return pointer, error["msg"].removeprefix("Value error, ") + "."
