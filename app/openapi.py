"""The OpenAPI document. Routes read their own bodies, for speed, so they declare them through `operation`."""

from collections.abc import Collection, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from scorewell.app import problems
from scorewell.app.generators import Schema, enum_schema, exact_labels, mention, portable, reference
from scorewell.app.replies import REPORT_MEDIA
from scorewell.schemas.base import Problem
from scorewell.services.catalog import NAME_TABLES

# What each operation declared, by its id.
_DECLARED: dict[str, Schema] = {}
_REFUSALS = {401, 403, 422, 503}
_REFUSALS_OF_BODIES = {400, 404, 409, 413, 415, 507}
_LEADING_FIELDS = ("y_true", "y_pred", "y_score", "X", "y", "models", "rules", "metrics")
_FILE = {"type": "string", "format": "binary"}
_MEDIA_SCHEMAS: dict[str, Schema] = {
    **{kind: {"type": "string"} for kind in REPORT_MEDIA.values()},
    "text/event-stream": {"type": "object", "properties": {"data": {"type": "string"}}},
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Repeating a request with the same key returns what the first one made.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
}


def _ref(model: type[BaseModel]) -> Schema:
    return reference(model.__name__)


def _form(**parts: Schema) -> Schema:
    data = _FILE | {"description": "Repeat this part to send several files as one table."}
    return {"type": "object", "required": ["data"], "properties": {"data": data, **parts}}


_FORMS = {
    "UploadForm": _form(),
    "RequestForm": _form(
        request={
            "type": "string",
            "default": "{}",
            "description": "The JSON body, with column names for arrays, as in "
            '`{"y_true": "churned", "y_score": "probability"}`. Its `join` may name further parts.',
        }
    ),
}


def _parameter(name: str, schema: Schema) -> Schema:
    # Null only means that the parameter is left out.
    plain = next(option for option in schema.get("anyOf", [schema]) if option.get("type") != "null")
    if name == "format":
        # /docs would send the default, which overrules the media type that the reader chose.
        plain = {key: value for key, value in plain.items() if key != "default"}
    return {"name": name, "in": "query", "description": schema.get("description", ""), "schema": portable(plain)}


def _as_file(example: str) -> Schema:
    return {
        "text/csv": {"schema": {"type": "string"}, "example": example},
        "multipart/form-data": {"schema": reference("UploadForm")},
        "application/octet-stream": {"schema": _FILE | mention(_FORMS)},
    }


def operation(
    operation_id: str,
    reply: type[BaseModel] | None,
    *,
    status: int = 200,
    body: type[BaseModel] | None = None,
    examples: dict[str, Any] | None = None,
    upload: str | None = None,
    query: type[BaseModel] | None = None,
    media: Collection[str] = (),
    errors: Sequence[int] = (),
    also: dict[int, type[BaseModel] | None] | None = None,
    idempotent: bool = False,
) -> dict[str, Any]:
    """A route's keyword arguments. `upload` is the example of a file as the body; `media` are other reply types."""
    replies = {status: reply, **(also or {})}
    responses: Schema = {}
    for code, model in replies.items():
        content: Schema = {"application/json": {"schema": _ref(model)}} if model else {}
        if code == status:
            content |= {kind: {"schema": _MEDIA_SCHEMAS.get(kind, _FILE)} for kind in media}
        # A generated method returns the reply with the lowest status, and a range sorts after every status.
        key = "2XX" if code < status else str(code)
        responses[key] = {"description": HTTPStatus(code).phrase}
        if content:
            responses[key]["content"] = content
    refusals = {*_REFUSALS, *errors}
    if body:
        refusals |= _REFUSALS_OF_BODIES
    for code in sorted(refusals):
        problem = {problems.MEDIA_TYPE: {"schema": _ref(Problem)}}
        responses[str(code)] = {"description": HTTPStatus(code).phrase, "content": problem}
    properties = query.model_json_schema()["properties"] if query else {}
    parameters = [_parameter(name, schema) for name, schema in properties.items()]
    if idempotent:
        parameters.append(_IDEMPOTENCY_KEY)
    extra: Schema = {"responses": responses, "parameters": parameters, "models": [*replies.values(), body, Problem]}
    if body:
        shown = {name: {"summary": name, "value": value} for name, value in (examples or {}).items()}
        as_json = {"application/json": {"schema": _ref(body), "examples": shown}}
        as_form = {"multipart/form-data": {"schema": reference("RequestForm")}}
        # A generated method sends the first of these.
        content = _as_file(upload) | as_json if upload else as_json | as_form
        extra["requestBody"] = {"required": True, "content": content}
    _DECLARED[operation_id] = extra
    return {"operation_id": operation_id, "status_code": status, "response_model": None}


class _Plain(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def literal_schema(self, schema: Any) -> Any:
        described = super().literal_schema(schema)
        if "type" in described:
            return described
        # A generated enum has values of one type.
        return {"anyOf": [{"const": value} for value in described["enum"]]}

    def default_schema(self, schema: Any) -> Any:
        # Client generators make a field with a default required, so the default goes into the description.
        described = super().default_schema(schema)
        default = described.pop("default", None)
        return described if default in (None, [], {}) else described | {"x-default": default}


def _finish(node: Any, used: set[str]) -> Any:
    if isinstance(node, list):
        return [_finish(item, used) for item in node]
    if not isinstance(node, dict):
        return node
    if table := node.get("x-names"):
        used.add(table)
        return reference(f"{_singular(table)}Name")
    if "x-default" in node:
        default = node.pop("x-default")
        if not isinstance(default, dict):
            node["description"] = f"{node.get('description', '')} Default: {str(default).lower()}.".strip()
    return {key: _finish(value, used) for key, value in node.items()}


def _rows_first(properties: Schema) -> Schema:
    """A model lists the fields of its bases first, but a reader looks for the rows."""
    return {name: properties[name] for name in _LEADING_FIELDS if name in properties} | properties


def _singular(table: str) -> str:
    return table.removesuffix("s").title().replace("_", "")


def document(app: FastAPI) -> Schema:
    spec = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    models: list[type[BaseModel]] = []
    for path in spec["paths"].values():
        for described in path.values():
            declared = dict(_DECLARED[described["operationId"]])
            models += [model for model in declared.pop("models") if model is not None]
            declared["parameters"] = described.get("parameters", []) + declared["parameters"]
            described.update(declared)
    _, found = models_json_schema(
        [(model, "validation") for model in dict.fromkeys(models)],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Plain,
    )
    used: set[str] = set()
    schemas = portable(_finish(found["$defs"], used))
    for name, schema in schemas.items():
        if name.endswith("Request"):
            schema["properties"] = _rows_first(schema["properties"])
    schemas |= exact_labels(schemas) | _FORMS
    for table in sorted(used):
        schemas[f"{_singular(table)}Name"] = enum_schema(_singular(table), NAME_TABLES[table])
    spec["components"] = {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}
    spec["security"] = [{"key": []}, {}]
    return spec
