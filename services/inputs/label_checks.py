"""Values that would pass for classes, but are probably something else. Listing them in `labels` settles it."""

from collections.abc import Collection, Sequence
from typing import Any

from scorewell.services.errors import Invalid, listed, shown
from scorewell.services.inputs.arrays import Array, Coded
from scorewell.services.inputs.spelling import look_alikes

# Gaps in a column that otherwise holds numbers or booleans. Among words they are words.
GAP_MARKS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "None", "<NA>")
_SPREADSHEET_ERRORS = ("#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
# "None" is a usual grade of severity.
_MARKS_AMONG_LABELS = frozenset(
    {*GAP_MARKS, *_SPREADSHEET_ERRORS, "", "?", "\\N", "na", "Null", "NaT", "<null>"} - {"None"}
)
_SEPARATORS = ",;|/+ "


def read_classes(array: Array, given: Collection[Any] | None, hint: str = "") -> Coded:
    """`given` is the request's `labels`, and `hint` says where fractions belong."""
    if array.place.columns:
        hint += " If cells such as 1,2 are lists of labels, set label_separator."
    classes = array.labels(hint.strip())
    if classes.kind == "string":
        refuse_gap_marks(array, classes.values, given or ())
    return classes


def read_target_classes(array: Array, given: Collection[Any] | None, hint: str = "") -> Coded:
    """The classes of a `y` to learn or to stratify by, which has no predictions beside it."""
    classes = read_classes(array, given, hint)
    if classes.kind == "string":
        refuse_joined_labels([array], given)
        refuse_look_alikes({array.place.pointer: classes.values}, given)
    return classes


def _at_first(array: Array, label: Any, detail: str) -> Invalid:
    if array.naming == "members":
        has_label = array.values[:, array.names.index(label)]
    else:
        has_label = array.values == (array.dictionary or ()).index(label)
    return Invalid.of([array.place.fault(detail, int(has_label.argmax()))])


def refuse_gap_marks(array: Array, labels: Sequence[Any], vouched_for: Collection[Any]) -> None:
    if marks := _MARKS_AMONG_LABELS.intersection(labels).difference(vouched_for):
        mark = min(marks)
        raise _at_first(
            array,
            mark,
            f"{shown(mark)} usually marks a missing value. If it does here, remove such rows; in a file, naming it in "
            "na_values skips the rows that have no prediction either. "
            "If it is a class, list all the classes in labels.",
        )


def refuse_joined_labels(arrays: Sequence[Array], given: Collection[Any] | None) -> None:
    """A cell is a list if its pieces are labels of these arrays, or if they also come in another order."""
    found_in = {
        label: array for array in reversed(arrays) if array.kind == "string" for label in array.dictionary or ()
    }
    everything, vouched_for = "".join(found_in), set(given or ())
    for separator in _SEPARATORS:
        if separator not in everything:
            continue
        joined = _joined_with(separator, found_in.keys() - vouched_for, found_in)
        # One phrase such as "blue green" may well be a class beside blue and green.
        if len(joined) > (1 if separator == " " else 0):
            label, pieces = next(iter(joined.items()))
            detail = (
                f"{shown(label)} looks like a list of the labels {listed(pieces)}. If it is, set label_separator "
                f"to {shown(separator)}. If it is one class, list all the classes in labels."
            )
            raise _at_first(found_in[label], label, detail)


def _joined_with(separator: str, suspects: Collection[str], known: Collection[str]) -> dict[str, list[str]]:
    joined: dict[str, list[str]] = {}
    first_orders: dict[frozenset[str], list[str]] = {}
    for label in sorted(suspects):
        pieces = [piece.strip() for piece in label.split(separator) if piece.strip()]
        is_reordered = first_orders.setdefault(frozenset(pieces), pieces) != pieces
        if len(pieces) > 1 and (is_reordered or all(piece in known for piece in pieces)):
            joined[label] = pieces
    return joined


def refuse_look_alikes(sides: dict[str, Sequence[Any]], given: Collection[Any] | None) -> None:
    """`sides` are the labels of the truth and of each model, by their pointers."""
    for alike in look_alikes({label for labels in sides.values() for label in labels}):
        # Single letters are told apart by case in character recognition.
        if set(alike) <= set(given or ()) or all(len(label) == 1 for label in alike):
            continue
        # A model that was trained on both spellings, and predicts both, does treat them as two classes.
        if len(sides) > 1 and all(set(alike) <= set(labels) for labels in sides.values()):
            continue
        pointer = [pointer for pointer, labels in sides.items() if set(alike) & set(labels)][-1]
        sets = "; ".join(f"{side} has {listed(labels)}" for side, labels in sides.items())
        detail = f"The labels {listed(alike)} look alike ({sets}). If they are one class, spell them the same way. "
        raise Invalid.at(pointer, detail + "If they are not, list all the classes in labels.")
