"""A command's file and flags as the request and the source that the services take."""

import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable
from contextlib import ExitStack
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


def given_flags(arguments: Namespace, names: Iterable[str]) -> dict[str, Any]:
    flags = {name: getattr(arguments, name, None) for name in names}
    return {name: value for name, value in flags.items() if value is not None}


def _open(path: str, resources: ExitStack) -> IO[bytes]:
    """The readers need to seek, so what comes through a pipe is copied."""
    file = sys.stdin.buffer if path == "-" else resources.enter_context(Path(path).open("rb"))
    if file.seekable():
        return file
    copy = resources.enter_context(tempfile.TemporaryFile())
    shutil.copyfileobj(file, copy)
    return copy


def read_source(arguments: Namespace, limits: Limits, resources: ExitStack) -> Source:
    if arguments.file is None:
        return Source(limits, label_separator=arguments.label_separator)
    options = given_flags(arguments, READING)
    for name in ("na_values", "text_columns"):
        if name in options:
            options[name] = [options[name]]
    file = _open(arguments.file, resources)
    return Source(limits, FileReader(validate(options, ReadingOptions), limits, resources).read(file))


def _from_file(path: Path | None, command: str) -> dict[str, Any]:
    try:
        text = b"{}" if path is None else path.read_text("utf-8-sig").encode()
        content = msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Malformed(f"{path} is not JSON: {error}") from None
    refuse_repeated_keys(text, content, "")
    if command == "gate" and isinstance(content, list):
        return {"rules": content}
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
    if table is not None and column is not None and _holds_words(table.select([column]).to_series(), source):
        return text
    try:
        return msgspec.json.decode(text.lower())
    except msgspec.DecodeError:
        return text


def _add_models(arguments: Namespace, body: dict[str, Any]) -> None:
    for flag, field in (("score", "y_score"), ("pred", "y_pred")):
        for text in getattr(arguments, flag):
            name, _, columns = text.rpartition("=")
            model = body.setdefault("models", {}).setdefault(name or columns, {})
            model[field] = FIELDS[field].read(columns)
    models = body.get("models", {})
    if len(models) < 2 and (arguments.command == "compare" or arguments.baseline):
        raise Invalid("Give each model its own --score or --pred, as in --score old --score new.")
    _add_thresholds(dict(arguments.thresholds or ()), body)


def _add_thresholds(by_name: dict[str, float], body: dict[str, Any]) -> None:
    """The one without a name is for every model that has no predictions and no threshold of its own."""
    models = body.get("models", {})
    if "" in by_name:
        threshold = by_name.pop("")
        scored = [model for model in models.values() if "y_pred" not in model]
        for model in scored:
            model["threshold"] = threshold
        if not scored:
            body["threshold"] = threshold
    for name, threshold in by_name.items():
        if name not in models:
            raise Invalid.at("--threshold", unknown("model", name, models))
        models[name]["threshold"] = threshold


def read_request(arguments: Namespace, model: type[Request], source: Source, **defaults: Any) -> Request:
    flags = given_flags(arguments, [*FIELDS, "importance"])
    body = defaults | _from_file(arguments.request, arguments.command) | flags
    # An empty flag is null, which leaves a column of that name unused.
    body |= {name: None for name, value in flags.items() if value == ""}
    target = body.get("y") or body.get("y_true", "y_true")
    if flags.get("pos_label"):
        body["pos_label"] = _as_label(flags["pos_label"], source, target)
    if "labels" in flags:
        body["labels"] = [_as_label(label, source, target) for label in flags["labels"]]
    if cv := given_flags(arguments, CV_FIELDS):
        cv_in_file = body["cv"] if isinstance(body.get("cv"), dict) else {}
        body["cv"] = cv_in_file | cv
    for bound, limits in given_flags(arguments, ("min", "max")).items():
        constraints = [{"metric": metric, bound: limit} for metric, limit in limits]
        body["subject_to"] = [*body.get("subject_to", ()), *constraints]
    if arguments.command in ("compare", "gate"):
        _add_models(arguments, body)
    request = parse(msgspec.json.encode(body), model, source.limits)
    if request.dataset is not None:
        raise Invalid.at("/dataset", "Datasets live on a server. Give the file itself.")
    return request
