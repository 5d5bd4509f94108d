"""A command's file and flags as the request and the source that the services take."""

import shutil
import sys
import tempfile
from argparse import Namespace
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec
import polars as pl

from scorewell.app.cli.arguments import CV_FIELDS, FIELDS, READING
from scorewell.schemas.base import RowsRequest
from scorewell.schemas.queries import ReadingOptions
from scorewell.services.errors import Invalid, Malformed, unknown
from scorewell.services.files.reader import FileReader
from scorewell.services.inputs.body import parse, validate
from scorewell.services.inputs.json_objects import refuse_repeated_keys
from scorewell.services.inputs.source import Source
from scorewell.services.inputs.table import column_type
from scorewell.services.inputs.text_lists import may_be_list
from scorewell.services.limits import Limits

Request = TypeVar("Request", bound=RowsRequest)


def given_flags(arguments: Namespace, names: Any) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def read_source(arguments: Namespace, limits: Limits, resources: ExitStack) -> Source:
    if arguments.file is None:
        return Source(limits, label_separator=arguments.label_separator)
    given = {k: [v] if k in ("na_values", "text_columns") else v for k, v in given_flags(arguments, READING).items()}
    file: IO[bytes] = (
        sys.stdin.buffer if arguments.file == "-" else resources.enter_context(Path(arguments.file).open("rb"))
    )
    if not file.seekable():
        piped, file = file, resources.enter_context(tempfile.TemporaryFile())
        shutil.copyfileobj(piped, file)
    return Source(limits, FileReader(validate(given, ReadingOptions), limits, resources).read(file))


def _from_file(path: Path | None, command: str) -> dict[str, Any]:
    try:
        text = b"{}" if path is None else path.read_text("utf-8-sig").encode()
        content = msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Malformed(f"{path} is not JSON: {error}") from None
    refuse_repeated_keys(text, content, "")
    content = {"rules": content} if command == "gate" and isinstance(content, list) else content
    if not isinstance(content, dict):
        raise Invalid(f"{path} must hold a JSON object.")
    return content


def _holds_words(column: pl.Series, source: Source) -> bool:
    """Text such as "[0, 2]" or "0;2" holds numbers."""
    if column_type(column.dtype) != "string":
        return False
    cells = column.drop_nulls().unique().cast(pl.String)
    are_lists = source.label_separator is not None or (len(cells) > 0 and may_be_list(cells[0]))
    return not are_lists or bool(cells.str.contains(r"[\pL'\"]").any())


def _as_label(text: str, source: Source, target: Any) -> Any:
    """A flag is always text, so the target column says whether 1 is a number or a word."""
    table = source.table
    column = table.lookup(target, "/y_true") if table and isinstance(target, str) else None
    if table is None or column is None or not _holds_words(table.select([column]).to_series(), source):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(text.lower())
    return text


def _add_models(arguments: Namespace, body: dict[str, Any]) -> None:
    for flag, field in (("score", "y_score"), ("pred", "y_pred")):
        for text in getattr(arguments, flag):
            name, _, columns = text.rpartition("=")
            body.setdefault("models", {}).setdefault(name or columns, {})[field] = FIELDS[field][0](columns)
    models = body.get("models", {})
    if len(models) < 2 and (arguments.command == "compare" or arguments.baseline):
        raise Invalid("Give each model its own --score or --pred, as in --score old --score new.")
    # A model's own threshold comes after the one for all.
    for name, threshold in sorted(arguments.thresholds or (), key=lambda given: bool(given[0])):
        if name and name not in models:
            raise Invalid.at("--threshold", unknown("model", name, models))
        scored = [model for model in models.values() if "y_pred" not in model]
        for model in [models[name]] if name else scored or [body]:
            model["threshold"] = threshold


def read_request(arguments: Namespace, model: type[Request], source: Source, **defaults: Any) -> Request:
    flags = given_flags(arguments, FIELDS)
    body = defaults | _from_file(arguments.request, arguments.command) | flags
    # An empty flag is null, which leaves a column of that name unused.
    body |= {name: None for name, value in flags.items() if value == ""}
    target = body.get("y") or body.get("y_true", "y_true")
    if flags.get("pos_label"):
        body["pos_label"] = _as_label(flags["pos_label"], source, target)
    if "labels" in flags:
        body["labels"] = [_as_label(label, source, target) for label in flags["labels"]]
    if cv := given_flags(arguments, CV_FIELDS):
        body["cv"] = (body["cv"] if isinstance(body.get("cv"), dict) else {}) | cv
    for bound, limits in given_flags(arguments, ("min", "max")).items():
        body["subject_to"] = [*body.get("subject_to", ()), *({"metric": name, bound: n} for name, n in limits)]
    if arguments.command in ("compare", "gate"):
        _add_models(arguments, body)
    request = parse(msgspec.json.encode(body), model, source.limits)
    if request.dataset is not None:
        raise Invalid.at("/dataset", "Datasets live on a server. Give the file itself.")
    return request
