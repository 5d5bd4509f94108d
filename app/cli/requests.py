"""A command's file and flags as the request and the source that the services take."""

import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from glob import glob
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec
import polars as pl

from scorewell.app.cli.arguments import CV_FIELDS, FIELDS, READING, given_flags
from scorewell.app.cli.slices import gap_rules, slices_of_flags
from scorewell.app.cli.table_flags import joins_of
from scorewell.schemas.base import RowsRequest
from scorewell.schemas.queries import ReadingOptions
from scorewell.services.combining.defaults import TableDefaults
from scorewell.services.combining.files import DATA, File, read_parts
from scorewell.services.combining.rows import table_of
from scorewell.services.errors import Invalid, Malformed, shown, unknown
from scorewell.services.families.table import family_named
from scorewell.services.inputs.body import parse, validate
from scorewell.services.inputs.json_objects import refuse_repeated_keys
from scorewell.services.inputs.source import Source
from scorewell.services.inputs.table import column_type
from scorewell.services.inputs.text_lists import may_be_list
from scorewell.services.limits import Limits

Request = TypeVar("Request", bound=RowsRequest)


def _files(paths: list[str], limits: Limits, resources: ExitStack) -> list[File]:
    """A pattern that the shell has not expanded, such as 'logs/*.csv', is expanded here."""
    files = []
    for given in paths:
        matches = [] if Path(given).exists() else sorted(glob(given))  # noqa: PTH207
        files += [File.of(path, _opener(path, resources), limits) for path in matches or [given]]
    return files


def _opener(path: str, resources: ExitStack) -> Callable[[ExitStack], IO[bytes]]:
    """The readers need to seek, and may read a file twice, so what comes through a pipe is copied."""
    if path != "-" and Path(path).is_file():
        return lambda opened: opened.enter_context(Path(path).open("rb"))
    file = sys.stdin.buffer if path == "-" else resources.enter_context(Path(path).open("rb"))
    if file.seekable():
        return lambda _: file
    copy = resources.enter_context(tempfile.TemporaryFile())
    shutil.copyfileobj(file, copy)
    return lambda _: copy


def _joins(
    arguments: Namespace, runs: list[dict[str, Any]], defaults: TableDefaults
) -> tuple[list[dict[str, Any]], dict[str, list[str]]]:
    """The request's joins, and the paths of the part that each one names."""
    joins, paths = joins_of(arguments.join_flags), {}
    if arguments.join_flags and not joins:
        raise Invalid.at(f"--{arguments.join_flags[0][0]}", "This has no effect without --join.")
    joins = runs + joins
    for number, join in enumerate(joins, 1):
        if "on" in join:
            join["on"] = [name.strip() for name in join["on"].split(",")]
        elif not defaults.join_rules.key:
            raise Invalid.at("--join", "Name the key that both tables have, as in --on id.")
        part = f"join {number}"
        paths[part] = join.pop("join")
        join["part"] = part
    return joins, paths


def _add_runs(arguments: Namespace, body: dict[str, Any]) -> list[dict[str, Any]]:
    """Makes each `--run` a model, and returns the joins that bring their scores."""
    joins = []
    for text in getattr(arguments, "runs", ()):
        name, _, path = text.partition("=") if "=" in text and not Path(text).exists() else ("", "", text)
        name = name or Path(path.removesuffix(".gz")).stem
        if name in body.setdefault("models", {}):
            raise Invalid.at("--run", f"Two models are called {shown(name)}. Name each, as in --run new={path}.")
        body["models"][name] = {}
        body.setdefault("task", "ranking")
        joins.append({"join": [path], "as": name})
    return joins


def _table_defaults(arguments: Namespace, body: dict[str, Any]) -> TableDefaults:
    model = family_named(arguments.kind).request if arguments.command == "evaluate" else RowsRequest
    return TableDefaults.of(model, body | given_flags(arguments, FIELDS))


def read_rows(arguments: Namespace, limits: Limits, resources: ExitStack) -> tuple[dict[str, Any], Source]:
    """The fields of the request's file, with those that put the table together; and that table as a source."""
    body = _from_file(arguments.request, arguments.command)
    runs = _add_runs(arguments, body)
    defaults = _table_defaults(arguments, body)
    joins, paths = _joins(arguments, runs, defaults)
    if joins:
        body["join"] = joins
    if arguments.where:
        in_file = body.get("where") or []
        body["where"] = [*in_file, *arguments.where] if isinstance(in_file, list) else in_file
    request = validate({name: body[name] for name in RowsRequest.model_fields if name in body}, RowsRequest)
    options = given_flags(arguments, READING)
    for name in ("na_values", "text_columns"):
        if name in options:
            options[name] = [options[name]]
    parts = {part: _files(each, limits, resources) for part, each in {DATA: arguments.files, **paths}.items() if each}
    tables = read_parts(parts, defaults.options(validate(options, ReadingOptions)), resources)
    table = table_of(request, tables, defaults=defaults)
    return body, Source(limits, table, arguments.label_separator)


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
    for flag, field in (("score", "y_score"), ("pred", "y_pred"), ("lower", "y_lower"), ("upper", "y_upper")):
        for text in getattr(arguments, flag):
            name, _, columns = text.rpartition("=")
            model = body.setdefault("models", {}).setdefault(name or columns, {})
            model[field] = FIELDS[field].read(columns)
    models = body.get("models", {})
    if len(models) < 2 and (arguments.command == "compare" or arguments.baseline):
        raise Invalid("Give each model its own --score, --pred or --run, as in --score old --score new.")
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


def _add_rules(arguments: Namespace, body: dict[str, Any]) -> None:
    if arguments.request is None and not arguments.max_gap:
        raise Invalid("A gate needs --rules or --max-gap.")
    if arguments.by and not arguments.max_gap:
        raise Invalid("--by has no effect without --max-gap.")
    # Rules that are no list get their refusal from the service.
    if arguments.max_gap and isinstance(in_file := body.get("rules", []), list):
        body["rules"] = in_file + gap_rules(arguments)


def read_request(arguments: Namespace, model: type[Request], source: Source, fields: dict[str, Any]) -> Request:
    """The flags take precedence over `fields`."""
    flags = given_flags(arguments, [*FIELDS, "importance"])
    body = fields | flags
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
    if cuts := slices_of_flags(arguments):
        body["slices"] = [*flags.get("slices", ()), *cuts]
    if arguments.command == "gate":
        _add_rules(arguments, body)
    if arguments.command in ("compare", "gate"):
        _add_models(arguments, body)
    return parse(msgspec.json.encode(body), model, source.limits)
