"""Whether the truth and a model's predictions call the classes by the same names."""

import re

import numpy as np

from scorewell.services.errors import MAX_FAULTS, Invalid, listed, shown
from scorewell.services.inputs.arrays import Array, Coded

_NUMBER = re.compile(r"[-+]?[0-9]+(\.0*)?")
_BOOLEAN = re.compile("true|false", re.IGNORECASE)
# Fewer rows than this do not show that two names are one class.
_FEWEST_ROWS = 5


def _both_sets(true: Coded, pred: Coded) -> str:
    return f"y_true has the labels {listed(true.values)}, and y_pred has {listed(pred.values)}."


def in_kind_of_truth(true: Coded, true_array: Array, pred: Coded, pred_array: Array) -> Coded:
    """0 and 1 are the same labels as false and true. Any other two kinds are refused."""
    if pred.kind == true.kind:
        return pred
    if {pred.kind, true.kind} == {"number", "boolean"} and {*true.values, *pred.values} <= {0, 1}:
        as_truth = bool if true.kind == "boolean" else int
        return Coded(pred.codes, [as_truth(value) for value in pred.values], true.kind)
    advice = "Write the classes the same way in both."
    if "string" in (pred.kind, true.kind):
        if pred.kind == "string":
            words, array, other = pred, pred_array, true
        else:
            words, array, other = true, true_array, pred
        pattern = _NUMBER if other.kind == "number" else _BOOLEAN
        fits = np.array([pattern.fullmatch(word) is not None for word in words.values])
        if fits.any() and not fits.all():
            raise _stray_cells(words, array, fits, other.kind)
        if fits.all() and array.place.columns:
            advice += " To read both columns as text, name them in text_columns."
    kinds = f"These labels are {pred.kind}s, but those of y_true are {true.kind}s."
    raise pred_array.place.invalid(f"{kinds} {_both_sets(true, pred)} {advice}")


def _stray_cells(words: Coded, array: Array, fits: np.ndarray, kind: str) -> Invalid:
    """One word among numbers makes the whole column text."""
    how = "name both columns in text_columns" if array.place.columns else "send both arrays as strings"
    advice = f"is not a {kind}, as the other labels are. Correct it, or to count it as a class of its own, {how}."
    rows = np.flatnonzero(~fits[words.codes])[:MAX_FAULTS].tolist()
    return Invalid.of([array.place.fault(f"{shown(words.values[words.codes[row]])} {advice}", row) for row in rows])


def refuse_other_spelling(true: Coded, pred: Coded, pointer: str) -> None:
    """A few classes that only one side has are usual. These three patterns are not."""
    only_true, only_pred = set(true.values) - set(pred.values), set(pred.values) - set(true.values)
    if not only_true or not only_pred or len(true.values) < 2:
        return
    if len(only_true) == len(true.values) or _is_renumbered(true, pred) or _has_renamed_class(true, pred):
        raise Invalid.at(
            pointer,
            f"{_both_sets(true, pred)} Only y_true has {listed(sorted(only_true))}, and only y_pred has "
            f"{listed(sorted(only_pred))}. If these are the same classes, write them the same way in both. "
            "If they are not, list all the classes in labels.",
        )


def _is_renumbered(true: Coded, pred: Coded) -> bool:
    """0 and 1 against -1 and 1, or one side counts from 0 and the other from 1."""
    if true.kind != "number" or len(pred.values) < 2:
        return False
    if sorted([true.values, pred.values]) == [[-1, 1], [0, 1]]:
        return True
    return any({value + shift for value in pred.values} <= set(true.values) for shift in (-1, 1))


def _has_renamed_class(true: Coded, pred: Coded) -> bool:
    """Whether a class that is never predicted and one that is never true mostly stand in the same rows."""
    shared = set(true.values) & set(pred.values)
    never_predicted, never_true = (np.array([value not in shared for value in side.values]) for side in (true, pred))
    suspects = never_predicted[true.codes] & never_true[pred.codes]
    pairs, counts = np.unique(np.stack([true.codes[suspects], pred.codes[suspects]]), axis=1, return_counts=True)
    sizes = np.maximum(np.bincount(true.codes)[pairs[0]], np.bincount(pred.codes)[pairs[1]])
    return bool(((counts >= _FEWEST_ROWS) & (2 * counts > sizes)).any())
