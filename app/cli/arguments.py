"""The command line's options. Most are fields of the matching request, with dashes for underscores."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from scorewell.app.cli.slices import add_slice_flags
from scorewell.app.cli.table_flags import add_table_flags
from scorewell.services.families.table import FAMILIES

EXIT_CODES = {"pass": 0, "fail": 1, "error": 2, "inconclusive": 3}


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _columns(text: str) -> str | list[str]:
    return _names(text) if "," in text else text


def _treatments(text: str) -> dict[str, str]:
    pairs = [item.rpartition("=") for item in _names(text)]
    if not all(column for column, _, _ in pairs):
        raise argparse.ArgumentTypeError("write a column and its kind, as in zip=category")
    return {column: kind for column, _, kind in pairs}


class Flag(NamedTuple):
    read: Callable[[str], Any]
    placeholder: str
    help: str


# Each request field that has a flag.
FIELDS = {
    "y_true": Flag(_columns, "COLUMN", "true labels or values (default: y_true)"),
    "y_pred": Flag(_columns, "COLUMN", "predictions (default: y_pred)"),
    "y_score": Flag(
        _columns,
        "COLUMN[,...]",
        "scores, or a column for each class, or a pattern as in 'p_*' (default: y_score)",
    ),
    "y": Flag(str, "COLUMN", "the target"),
    "sample_weight": Flag(str, "COLUMN", "weights (default: sample_weight)"),
    "weights_are": Flag(str, "KIND", "sampling (default), or counts: a weight of 10 is 10 observations"),
    "pos_label": Flag(str, "LABEL", "the positive class"),
    "score_of": Flag(str, "WHAT", "what one score a row is the score of: pos_label (default) or predicted_class"),
    "labels": Flag(_names, "LABEL,...", "all classes, in the order of the score columns"),
    "threshold": Flag(float, "NUMBER", "predict positive from this score up"),
    "curves": Flag(_names, "NAME,...", "curves to compute and plot (default: roc,precision_recall)"),
    "maximize": Flag(str, "METRIC", "the metric to make as high as possible"),
    "minimize": Flag(str, "METRIC", "the metric to make as low as possible"),
    "metrics": Flag(_names, "NAME,...", "metrics to compute"),
    "confidence": Flag(float, "LEVEL", "the level of intervals, such as 0.95"),
    "groups": Flag(str, "COLUMN", "rows of one group are not independent (default: groups; '' for none)"),
    "slices": Flag(_names, "COLUMN,...", "also give the metrics for each value of these"),
    "n_worst_rows": Flag(int, "N", "also list the rows with the largest loss"),
    "task": Flag(str, "TASK", "classification (default), regression, ranking or forecast"),
    "query": Flag(str, "COLUMN", "of a ranking: the query or user (default: query)"),
    "item": Flag(str, "COLUMN", "of a ranking: the document or product (default: item)"),
    "ties": Flag(str, "RULE", "of a ranking's equal scores: average (default), or trec for trec_eval's order"),
    "missing_queries": Flag(str, "RULE", "a judged query without results scores zero (default), or skip it"),
    "series": Flag(_columns, "COLUMN[,...]", "of a forecast: what tells the series apart (default: series)"),
    "season": Flag(int, "N", "of a forecast: the steps in a season, such as 12 for months (default: 1)"),
    "y_lower": Flag(str, "COLUMN", "the lower bounds of prediction intervals (default with --level: y_lower)"),
    "y_upper": Flag(str, "COLUMN", "their upper bounds (default with --level: y_upper)"),
    "level": Flag(float, "LEVEL", "what the prediction intervals should cover, such as 0.8 or 80"),
    "missing_forecasts": Flag(str, "RULE", "a hole in a series' forecasts: refuse (default) or skip"),
    "resample": Flag(str, "WHAT", "make a forecast's intervals allow only for other series, or only for other time"),
    "baseline": Flag(str, "NAME", "the model to compare with"),
    "n_samples": Flag(int, "N", "the number of rows, without a file"),
    "random_state": Flag(int, "SEED", "makes the result repeatable"),
    "time": Flag(str, "COLUMN", "dates or numbers, of a forecast or for folds that train on the past"),
    "auto": Flag(str, "TASK", "classification or regression: race a built-in list of models"),
    "time_budget_s": Flag(float, "SECONDS", "end by then with the best so far (default with --auto: 60)"),
    "scoring": Flag(_names, "NAME,...", "scores to compute; the first ranks"),
    "exclude": Flag(_names, "COLUMN,...", "columns that are not features"),
    "treat": Flag(_treatments, "COLUMN=KIND,...", "read columns as number, category, date or text"),
    "calibrate": Flag(str, "METHOD", "sigmoid or isotonic: calibrate the winner's probabilities"),
    "name": Flag(str, "TEXT", "a name for the search's report"),
}
CV_FIELDS: dict[str, dict[str, Any]] = {
    "strategy": {"metavar": "NAME", "help": "such as kfold or stratified_kfold"},
    "n_splits": {"type": int, "metavar": "N"},
    "test_size": {"type": float, "metavar": "SIZE"},
    "shuffle": {"action": "store_const", "const": True},
}
READING = {
    "encoding": "such as gbk or utf-16 (default: UTF-8)",
    "delimiter": "one character, or tab",
    "decimal": ". or ,",
    "header": "true or false",
    "trec": "true or false: whether the files are TREC runs or qrels",
    "na_values": "cells that mean a gap, separated by commas",
    "text_columns": "columns to keep as text, separated by commas",
    "sheet": "a workbook's sheet",
    "label_separator": "what stands between the labels in one cell, such as ;",
    "date_format": "how dates are written, such as %%d/%%m/%%Y",
}
_ROWS = ("y_true", "sample_weight", "pos_label", "labels", "score_of", "groups", "random_state")
_RANKED = ("query", "item", "ties", "missing_queries")
_TIMED = ("time", "series", "season", "level", "missing_forecasts", "resample")
_BUNDLES = (*_ROWS, *_RANKED, *_TIMED, "metrics", "curves", "confidence", "slices", "weights_are", "n_worst_rows")
_SEARCH = (
    *("y", "auto", "time_budget_s", "scoring", "exclude", "treat", "time", "groups", "sample_weight"),
    *("labels", "pos_label", "calibrate", "name", "random_state"),
)
_REQUEST_FLAGS = {
    "--request": "a JSON request body, as the API takes it",
    "--spec": "a JSON request body, as the API takes it",
    "--rules": "a JSON list of rules, or a whole /gate body",
}
_MODEL_FLAGS = {"--score": "scores", "--pred": "predictions", "--lower": "lower bounds", "--upper": "upper bounds"}
_REPORT_FILES = {
    "html": "also write a self-contained page",
    "markdown": "also write the report as Markdown",
    "plot": "also write the page's first plot, as .svg or .png",
}


def _named_number(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        return name, float(number)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{number!r} is not a number") from None


def _picture(text: str) -> Path:
    if Path(text).suffix.lower() not in (".svg", ".png"):
        raise argparse.ArgumentTypeError("a plot's name ends in .svg or .png")
    return Path(text)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _data_command(
    command: argparse.ArgumentParser, *fields: str, request: str = "--request", files: Iterable[str] = _REPORT_FILES
) -> None:
    command.add_argument(
        "files",
        metavar="FILE",
        nargs="*",
        help="CSV, TSV, Parquet, Arrow, JSON Lines or xlsx; several are one table; - for stdin",
    )
    command.add_argument(
        request,
        dest="request",
        type=Path,
        metavar="FILE",
        help=_REQUEST_FLAGS[request],
    )
    for name in fields:
        flag = FIELDS[name]
        command.add_argument(_flag(name), type=flag.read, metavar=flag.placeholder, help=flag.help)
    add_table_flags(command)
    if "slices" in fields:
        add_slice_flags(command)
    output = command.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print the API's JSON reply instead of tables")
    command.set_defaults(**dict.fromkeys(_REPORT_FILES))
    for name in files:
        read = _picture if name == "plot" else Path
        output.add_argument(_flag(name), type=read, metavar="PATH", help=_REPORT_FILES[name])
    reading = command.add_argument_group("reading the files")
    for name, text in READING.items():
        reading.add_argument(_flag(name), metavar="TEXT", help=text)


def _models(command: argparse.ArgumentParser) -> None:
    for flag, what in _MODEL_FLAGS.items():
        command.add_argument(
            flag, action="append", default=[], metavar="[NAME=]COLUMN", help=f"a model's {what}; repeat it"
        )
    text = "a model's own file of rankings or forecasts, to judge by FILE; repeat it"
    command.add_argument("--run", dest="runs", action="append", default=[], metavar="[NAME=]FILE", help=text)
    text = "predict positive from this score up: for one model, or without a name for all"
    command.add_argument(
        "--threshold", dest="thresholds", action="append", type=_named_number, metavar="[NAME=]NUMBER", help=text
    )


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="scorewell", description="Evaluate machine-learning models.")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    serve = commands.add_parser(
        "serve", help="start the HTTP service", epilog="Every setting is also a SCOREWELL_* variable."
    )
    serve.add_argument("--host", help="default: 127.0.0.1; any other address requires a key")
    serve.add_argument("--port", type=int, help="default: 8000")
    serve.add_argument("--data-dir", type=Path, help="default: ./scorewell-data")
    serve.add_argument("--processes", type=int, metavar="N", help="answer requests on N cores; default: 1")

    evaluate = commands.add_parser("evaluate", help="one model's metrics")
    evaluate.add_argument("kind", choices=list(FAMILIES))
    _data_command(evaluate, *_BUNDLES, "y_pred", "y_score", "y_lower", "y_upper", "threshold")

    compare = commands.add_parser("compare", help="differences between models, with p-values")
    _data_command(compare, *_BUNDLES, "task", "baseline")
    _models(compare)

    codes = "Exit codes: " + ", ".join(f"{code} {name}" for name, code in EXIT_CODES.items()) + "."
    gate = commands.add_parser("gate", help="pass or fail a model by rules", epilog=codes)
    _data_command(gate, *_BUNDLES, "y_pred", "y_score", "y_lower", "y_upper", "task", "baseline", request="--rules")
    _models(gate)
    text = "a rule: how far apart the metric may be between the slices of --by; repeat it"
    gate.add_argument("--max-gap", action="append", type=_named_number, metavar="METRIC=NUMBER", help=text)
    gate.add_argument("--by", type=_names, metavar="COLUMN,...", help="the columns that --max-gap applies to")
    gate.add_argument("--junit", type=Path, metavar="PATH", help="also write JUnit XML, a test case for each rule")

    thresholds = commands.add_parser("thresholds", help="the best threshold for a score")
    _data_command(thresholds, *_ROWS, "y_score", "y_pred", "maximize", "minimize", files=("html", "markdown"))
    for flag, bound in (("--min", "minimum"), ("--max", "maximum")):
        text = f"a constraint's {bound}; repeat it"
        thresholds.add_argument(flag, action="append", type=_named_number, metavar="METRIC=NUMBER", help=text)

    splits = commands.add_parser("splits", help="training and test indices")
    _data_command(splits, "y", "labels", "groups", "time", "n_samples", "random_state", files=())
    for name, options in CV_FIELDS.items():
        splits.add_argument(_flag(name), **options)

    search = commands.add_parser("search", help="find a model, by --auto or by a --spec of your own")
    _data_command(search, *_SEARCH, request="--spec")
    text = "measure how much each column matters to the winner"
    search.add_argument("--importance", action="store_const", const=True, help=text)
    search.add_argument("--model", type=Path, metavar="PATH", help="write the refitted winner as a skops file")
    text = "write its out-of-fold predictions: a table if PATH ends in .csv or .parquet, and otherwise JSON"
    search.add_argument("--predictions", type=Path, metavar="PATH", help=text)
    return root


def given_flags(arguments: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    flags = {name: getattr(arguments, name, None) for name in names}
    return {name: value for name, value in flags.items() if value is not None}
