"""A refitted pipeline as the file that callers download.

The server reads a table before the model sees it, but a caller hands over what pandas.read_csv made of the same file:
with spaces around words, NaN for "None", and 7 for the code 007. So in the file each encoder has a reader in front.
Readers are made of scikit-learn's and numpy's own parts, so that the file loads without Scorewell. Only dates and
amounts such as $12.50 need more."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import astuple
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder
from sklearn.utils import check_array

from scorewell.services.inputs.label_checks import GAP_MARKS
from scorewell.services.training.column import PANDAS_GAPS, Column
from scorewell.services.training.data import Setup
from scorewell.steps import amounts_as_numbers

_READER = "read"
_GAP, _UNSEEN = "<gap>", "<unseen>"
# What the gaps of a data frame become as text.
_WRITTEN_GAPS = ("nan", "None", "<NA>")
_TRUSTED_MODULES = ("sklearn.", "numpy.", "scipy.", "lightgbm.", "xgboost.", "scorewell.steps.")
_TRUSTED_TYPES = ("functools.partial", "collections.OrderedDict", "collections.defaultdict", "builtins.bytearray")


def load_with_readers(packed: bytes) -> Any:
    # Importing skops takes a second, and most servers never predict.
    import skops.io

    # The file is one that a worker wrote, never a caller's; still, only library types are loaded.
    types = skops.io.get_untrusted_types(data=packed)
    trusted = [name for name in types if name.startswith(_TRUSTED_MODULES) or name in _TRUSTED_TYPES]
    return skops.io.loads(packed, trusted=trusted)


def load_model(packed: bytes) -> Any:
    """For rows that the server has read, and that therefore need no readers."""
    model = load_with_readers(packed)
    for name, part, _ in _parts_with_readers(model[0]):
        part.set_params(**{_READER: _as_array(name)})
    return model


def with_room_for_reader(name: str, encoder: Any) -> Pipeline:
    """A reader gives an array without names, so the encoder must be fitted on one too."""
    if encoder == "passthrough":
        encoder = FunctionTransformer(feature_names_out="one-to-one")
    return Pipeline([(_READER, _as_array(name)), ("encode", encoder)])


def add_readers(table_step: ColumnTransformer, setup: Setup) -> None:
    """They are added after the fit, which they would only slow down."""
    by_name = {column.name: column for column in setup.columns or ()}
    marks = [spelling for mark in setup.na_values for spelling in _spellings(mark)]
    for _, part, names in _parts_with_readers(table_step):
        columns, encoder = [by_name[name] for name in names], part[-1]
        if columns[0].kind == "date":
            continue
        if columns[0].kind == "number":
            steps = _number_reader(columns, marks)
        elif columns[0].kind == "text":
            steps = [*_as_text(strips=True), *_replacing([*PANDAS_GAPS, *marks], "")]
            # skops would write each numpy integer as a file of its own.
            encoder[1].vocabulary_ = {term: int(place) for term, place in encoder[1].vocabulary_.items()}
        else:
            steps = _category_reader(columns, encoder.categories_, marks)
        part.set_params(**{_READER: make_pipeline(*steps).fit(np.full((1, len(columns)), np.nan))})


def _parts_with_readers(table_step: Any) -> Iterator[tuple[str, Pipeline, list[str]]]:
    for name, part, columns in getattr(table_step, "transformers_", ()):
        if isinstance(part, Pipeline) and _READER in part.named_steps:
            yield name, part, columns


def _step(function: Any, **arguments: Any) -> FunctionTransformer:
    return FunctionTransformer(function, kw_args=arguments, feature_names_out="one-to-one")


def _as_array(part_name: str) -> FunctionTransformer:
    is_typed = part_name == "numbers" or part_name.startswith("date")
    return _step(np.asarray, dtype=None if is_typed else "object")


def _replacing(values: list[Any], new: str) -> list[Any]:
    return [
        SimpleImputer(missing_values=value, strategy="constant", fill_value=new, keep_empty_features=True)
        for value in dict.fromkeys(values)
    ]


def _as_text(*, strips: bool, marks_gaps: bool = False) -> list[Any]:
    steps = [_step(np.asarray, dtype="object")]
    if marks_gaps:
        steps += _replacing([np.nan, None], _GAP)
    steps.append(_step(np.asarray, dtype="T"))
    if strips:
        steps.append(_step(np.strings.strip))
    return [*steps, _step(np.asarray, dtype="object")]


def _number_reader(columns: list[Column], marks: list[str]) -> list[Any]:
    # One blank or one mark makes pandas read a column of numbers as text.
    may_be_text = any(column.n_missing and (column.from_text or column.treated_type) for column in columns)
    may_have_commas = any(column.may_have_commas for column in columns)
    spellings = {position: astuple(column.spelling) for position, column in enumerate(columns) if column.spelling}
    steps = [_step(amounts_as_numbers, spellings=spellings, na_values=marks)] if spellings else []
    if not (may_be_text or may_have_commas or marks):
        return [*steps, _step(check_array, dtype="float64", ensure_all_finite="allow-nan")]
    steps += [*_as_text(strips=True), *_replacing(["", *GAP_MARKS, *marks], "nan")]
    if may_have_commas:
        steps += [_step(np.asarray, dtype="T"), _step(np.strings.replace, old=",", new="")]
    return [*steps, _step(np.asarray, dtype="float64")]


def _category_reader(columns: list[Column], categories: list[Any], marks: list[str]) -> list[Any]:
    """Numbers each spelling, and looks the number up in a table of categories. An unknown one gets -1, the last row."""
    meanings = [_meanings(column, known, marks) for column, known in zip(columns, categories, strict=True)]
    table = np.full((max(map(len, meanings)) + 1, len(columns)), _UNSEEN, object)
    for position, meaning in enumerate(meanings):
        table[: len(meaning), position] = list(meaning.values())
    spellings = [list(meaning) for meaning in meanings]
    numbering = OrdinalEncoder(
        categories=spellings, dtype="int64", handle_unknown="use_encoded_value", unknown_value=-1
    )
    from_text = columns[0].from_text
    # Only a typed table can tell the word "None" from a gap.
    marks_gaps = not from_text and any(word in known for known in categories for word in _WRITTEN_GAPS)
    return [
        *_as_text(strips=from_text, marks_gaps=marks_gaps),
        numbering,
        _step(partial(np.take_along_axis, table), axis=0),
    ]


def _meanings(column: Column, categories: Any, marks: list[str]) -> dict[str, Any]:
    """The category that each spelling stands for."""
    known = [category for category in categories if category is not None]
    gaps = [_GAP, *_WRITTEN_GAPS, *marks, *column.gap_words]
    if column.from_text:
        gaps += ["", *GAP_MARKS] if column.kind == "boolean" else [""]
    meanings = dict.fromkeys(gaps, column.gap_words[0] if column.gap_words else None)
    if column.kind == "boolean":
        return meanings | {spelling: value for value in known for spelling in _in_each_case(str(value))}
    # pandas makes numbers of a column only if every value is one.
    words = [category for category in known if category not in column.gap_words]
    if all(len(_spellings(word)) > 1 for word in words):
        meanings |= {spelling: word for word in words for spelling in _spellings(word)}
    if column.treated_type == "float" and column.from_text:
        # One blank keeps pandas from making numbers of the column, and so leaves the zero of 2.50.
        meanings |= {spelling: word for word in words for spelling in _with_trailing_zeros(word)}
    return meanings | {category: category for category in known}


def _with_trailing_zeros(number: str) -> list[str]:
    padded = (f"{float(number):.{n_digits}f}" for n_digits in range(1, 7))
    return [spelling for spelling in padded if float(spelling) == float(number)]


def _in_each_case(word: str) -> list[str]:
    return [word, word.lower(), word.upper()]


def _spellings(text: str) -> list[str]:
    """With how Python writes it once it has been read as an integer, or as a float."""
    spellings = [text]
    for number_type in (int, float):
        with suppress(ValueError):
            spellings.append(str(number_type(text)))
    return spellings
