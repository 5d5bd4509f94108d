"""Which class each column of a matrix is for, going by the columns' names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from scorewell.services.checkpoints import checked
from scorewell.services.errors import listed
from scorewell.services.inputs.arrays import Array

_WORD = re.compile(r"[^\W_]+")
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|(?<![^\W_])-\d+|\d+")
# A longer name is a sentence, and looking for classes in it would take long.
_MOST_WORDS = 12
_NAMES_OF_ZERO_AND_ONE = ("0", "1"), ("false", "true"), ("no", "yes"), ("neg", "pos"), ("negative", "positive")
_SHORTEST_ABBREVIATION = 3
ORDER_ADVICE = "Name the columns after the classes, or list the classes in the columns' order in labels."


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


def _runs(words: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [words[start:end] for start in range(len(words)) for end in range(start + 1, len(words) + 1)]


def _common_prefix(names: Sequence[str]) -> str:
    first, last = min(names), max(names)
    return next((first[:at] for at, letter in enumerate(first) if letter != last[at]), first)


def _common_suffix(names: Sequence[str]) -> str:
    return _common_prefix([name[::-1] for name in names])[::-1]


def _cores(names: Sequence[str]) -> list[str]:
    """The part in which the names differ: "at" and "ow" of p_cat and p_cow, and also of cat and cow."""
    prefix = _common_prefix(names)
    rests = [name.removeprefix(prefix) for name in names]
    suffix = _common_suffix(rests)
    return [rest.removesuffix(suffix) for rest in rests]


def stems(names: Sequence[str]) -> list[str]:
    """The names without the whole words that they all start or end with: cat and cow of p_cat and p_cow."""
    prefix = _common_prefix(names)
    if all(name.removeprefix(prefix).isdecimal() for name in names):
        prefix = prefix.rstrip("0123456789")
    else:
        while prefix and prefix[-1].isalnum():
            prefix = prefix[:-1]
    rests = [name.removeprefix(prefix) for name in names]
    suffix = _common_suffix(rests)
    while suffix and suffix[0].isalnum():
        suffix = suffix[1:]
    return [rest.removesuffix(suffix) for rest in rests]


def numbering(names: Sequence[str]) -> list[int] | None:
    """For names that only count, such as p0, p1 and p2: the columns in the order of their numbers."""
    cores = _cores(names)
    if not all(re.fullmatch(r"[0-9]{1,9}", core) for core in cores):
        return None
    numbers = [int(core) for core in cores]
    order = sorted(range(len(names)), key=numbers.__getitem__)
    first = numbers[order[0]]
    return order if [numbers[column] for column in order] == list(range(first, first + len(names))) else None


def _spellings(classes: Sequence[Any]) -> Iterator[list[str]]:
    yield [str(label) for label in classes]
    if set(classes) == {0, 1}:
        for pair in _NAMES_OF_ZERO_AND_ONE:
            yield [pair[label] for label in classes]
    if -1 in classes:
        # R calls that class's column X.1.
        yield [str(label).replace("-", ".") for label in classes]


def _alphanumeric(text: str) -> str:
    """R writes the class "very good" as the column very.good."""
    return "".join(_words(text))


def _by_affixes(classes: list[str], names: Sequence[str]) -> list[int] | None:
    """The names are the classes, all with the same prefix and suffix."""
    for spell in (str, str.casefold, _alphanumeric):
        wanted, offered = [spell(label) for label in classes], [spell(name) for name in names]
        column_of = {core: column for column, core in enumerate(_cores(offered))}
        cores = _cores(wanted)
        if len(column_of) < len(names) or set(cores) != column_of.keys():
            continue
        columns = [column_of[core] for core in cores]
        # V2 is a second column, not the class c2.
        if numbering(names) is None or all(label in offered[at] for label, at in zip(wanted, columns, strict=True)):
            return columns
    return None


def _by_words(classes: list[str], names: Sequence[str]) -> list[int | None]:
    """Each class's words stand in one name. Of "spam" and "not spam", the name p_not_spam is the longer one's."""
    positions_by_words, claims = defaultdict(list), defaultdict(list)
    for position, label in enumerate(classes):
        positions_by_words[_words(label)].append(position)
    for column, stem in enumerate(checked(stems(names))):
        runs = [run for run in _runs(_words(stem)[:_MOST_WORDS]) if run in positions_by_words]
        meant = positions_by_words[max(runs, key=len)] if runs else _abbreviated_by(stem, classes)
        if len(meant) == 1:
            claims[meant[0]].append(column)
    return [claims[position][0] if len(claims[position]) == 1 else None for position in range(len(classes))]


def _abbreviated_by(stem: str, classes: list[str]) -> list[int]:
    """The classes that a name such as neg or med is the start of."""
    if not stem.isalpha() or len(stem) < _SHORTEST_ABBREVIATION:
        return []
    return [position for position, label in enumerate(classes) if label.casefold().startswith(stem.casefold())]


def columns_of(classes: Sequence[Any], names: Sequence[str]) -> Sequence[int | None]:
    """For each class, the column that is named after it."""
    if len(classes) == len(names):
        for spelt in _spellings(classes):
            if columns := _by_affixes(spelt, names):
                return columns
    return _by_words([str(label) for label in classes], names)


def is_named_after(name: str, classes: Sequence[Any], position: int) -> bool:
    """Whether a single column, such as prob_no, p0 or p_-1, is named after this one of the classes."""

    def parts(text: str) -> tuple[str, ...]:
        return tuple(_WORD_OR_NUMBER.findall(text.casefold()))[-_MOST_WORDS:]

    runs = set(_runs(parts(name)))
    for spelt in _spellings(classes):
        lengths = [len(parts(label)) if parts(label) in runs else 0 for label in spelt]
        if any(lengths):
            return lengths.count(max(lengths)) == 1 and lengths[position] == max(lengths)
    return False


def column_order(
    matrix: Array, classes: Sequence[Any], *, settled: bool, advice: str = ORDER_ADVICE
) -> list[int] | None:
    """The matrix's columns in the order of `classes`, or None to leave them as they are.

    `settled` says that the caller gave `classes`, and so vouches for the order of columns with other names.
    """
    if not matrix.names:
        return None
    columns = columns_of(classes, matrix.names)
    if None not in columns:
        return [column for column in columns if column is not None]
    # The caller chose the order of a list of columns. That of an object or a pattern is an accident.
    is_in_any_order = matrix.naming == "keys"
    if numbered := numbering(matrix.names):
        return numbered if is_in_any_order else None
    is_misplaced = any(column not in (None, position) for position, column in enumerate(columns))
    if is_misplaced or (is_in_any_order and not settled):
        unnamed = listed(label for label, column in zip(classes, columns, strict=True) if column is None)
        raise matrix.place.invalid(f"None of the columns {listed(matrix.names)} is named after {unnamed}. {advice}")
    return None
