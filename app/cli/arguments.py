"""The command line's options. Most are fields of the matching request, with dashes for underscores."""

import argparse
from pathlib import Path
from typing import Any

EXIT_CODES = {"pass": 0, "fail": 1, "error": 2, "inconclusive": 3}


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _columns(text: str) -> str | list[str]:
    return _names(text) if "," in text else text


# Each request field that has a flag: how to read it, its placeholder, and its help.
FIELDS: dict[str, tuple[Any, str, str]] = {
    "y_true": (_columns, "COLUMN", "true labels or values (default: y_true)"),
    "y_pred": (_columns, "COLUMN", "predictions (default: y_pred)"),
    "y_score": (_columns, "COLUMN[,...]", "scores, or a column for each class (default: y_score)"),
    "y": (str, "COLUMN", "the target"),
    "sample_weight": (str, "COLUMN", "weights (default: sample_weight)"),
    "pos_label": (str, "LABEL", "the positive class"),
    "labels": (_names, "LABEL,...", "all classes, in the order of the score columns"),
    "threshold": (float, "NUMBER", "predict positive from this score up"),
    "metrics": (_names, "NAME,...", "metrics to compute"),
    "confidence": (float, "LEVEL", "the level of intervals, such as 0.95"),
    "groups": (str, "COLUMN", "rows of one group are not independent"),
    "slices": (_names, "COLUMN,...", "also give the metrics for each value of these"),
    "task": (str, "TASK", "classification (default) or regression"),
    "baseline": (str, "NAME", "the model to compare with"),
    "n_samples": (int, "N", "the number of rows, without a file"),
    "random_state": (int, "SEED", "makes the result repeatable"),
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
    "na_values": "cells that mean a gap, separated by commas",
    "text_columns": "columns to keep as text, separated by commas",
    "sheet": "a workbook's sheet",
}
_ROWS = ("y_true", "sample_weight", "pos_label", "labels", "metrics", "confidence", "groups", "slices", "random_state")
_ONE_MODEL = ("y_pred", "y_score", "threshold")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _data_command(
    command: argparse.ArgumentParser, *fields: str, request: str = "--request", html: bool = True
) -> None:
    command.add_argument(
        "file", metavar="FILE", nargs="?", help="CSV, TSV, Parquet, Arrow, JSON Lines or xlsx; - for stdin"
    )
    what = (
        "a JSON list of rules, or a whole /gate body"
        if request == "--rules"
        else "a JSON request body, as the API takes it"
    )
    command.add_argument(request, dest="request", type=Path, metavar="FILE", required=request != "--request", help=what)
    for name in fields:
        read, placeholder, text = FIELDS[name]
        command.add_argument(_flag(name), type=read, metavar=placeholder, help=text)
    output = command.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print the API's JSON reply instead of tables")
    if html:
        output.add_argument("--html", type=Path, metavar="PATH", help="also write a self-contained page")
    reading = command.add_argument_group("reading the file")
    for name, text in READING.items():
        reading.add_argument(_flag(name), metavar="TEXT", help=text)


def _models(command: argparse.ArgumentParser) -> None:
    for flag, what in (("--score", "scores"), ("--pred", "predictions")):
        command.add_argument(
            flag, action="append", default=[], metavar="[NAME=]COLUMN", help=f"a model's {what}; repeat it"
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

    evaluate = commands.add_parser("evaluate", help="one model's metrics")
    evaluate.add_argument("kind", choices=["classification", "regression", "clustering"])
    _data_command(evaluate, *_ROWS, *_ONE_MODEL)

    compare = commands.add_parser("compare", help="differences between models, with p-values")
    _data_command(compare, *_ROWS, "task", "baseline")
    _models(compare)

    codes = "Exit codes: " + ", ".join(f"{code} {name}" for name, code in EXIT_CODES.items()) + "."
    gate = commands.add_parser("gate", help="pass or fail a model by rules", epilog=codes)
    _data_command(gate, *_ROWS, *_ONE_MODEL, "task", "baseline", request="--rules")
    _models(gate)
    gate.add_argument("--markdown", type=Path, metavar="PATH", help="also write the report as Markdown")
    gate.add_argument("--junit", type=Path, metavar="PATH", help="also write JUnit XML, a test case for each rule")

    splits = commands.add_parser("splits", help="training and test indices")
    _data_command(splits, "y", "groups", "n_samples", "random_state", html=False)
    for name, options in CV_FIELDS.items():
        splits.add_argument(_flag(name), **options)

    search = commands.add_parser("search", help="cross-validation or grid search")
    _data_command(search, "y", "groups", "sample_weight", "pos_label", "random_state", request="--spec")
    search.add_argument("--model", type=Path, metavar="PATH", help="write the refitted winner as a skops file")
    search.add_argument("--predictions", type=Path, metavar="PATH", help="write its out-of-fold predictions as JSON")
    return root
