"""`importance`: how many shuffles a search makes, and what they say of each column over all folds."""

import math
from typing import Any

import numpy as np
from scipy.special import stdtrit

from scorewell.schemas.base import Reply
from scorewell.services.errors import Invalid
from scorewell.services.search.evidence import Evidence
from scorewell.services.search.plan import Plan
from scorewell.services.training.data import SearchData
from scorewell.services.training.orders import Fit, Shuffles

# Predictions over all folds: for all columns together, and the fewest and the most for each one.
_PREDICTIONS = 500_000
_FEWEST_FOR_A_COLUMN = 1000
_MOST_FOR_A_COLUMN = 10_000
# Of a time budget. At the usual speed of boosting on a table, this leaves most of it to the search.
_PREDICTIONS_FOR_A_SECOND = 5000
_MOST_REPEATS = 5
_MOST_COLUMNS = 2000
# A shuffle leaves one row in its place on average, which hides much of a column's effect among few rows.
_FEWEST_TEST_ROWS = 10
_FEWEST_BLOCKS = 5


def plan_shuffles(data: SearchData, n_folds: int, time_budget_s: float | None) -> Shuffles:
    n_columns = data.setup.n_features
    if n_columns > _MOST_COLUMNS:
        raise Invalid.at("/importance", f"importance takes {_MOST_COLUMNS:,} features at most, not {n_columns:,}.")
    n_test_rows = max(len(data.folds.test_rows(fold)) for fold in range(n_folds))
    if n_test_rows < _FEWEST_TEST_ROWS:
        detail = f"A column is shuffled among a fold's test rows, which takes {_FEWEST_TEST_ROWS} of them"
        raise Invalid.at("/importance", f"{detail}, and the largest fold has {n_test_rows}. Use fewer folds.")
    in_all = min(_PREDICTIONS, _PREDICTIONS_FOR_A_SECOND * (time_budget_s or math.inf))
    for_a_column = min(max(int(in_all) // n_columns, _FEWEST_FOR_A_COLUMN), _MOST_FOR_A_COLUMN)
    in_a_fold = max(for_a_column // n_folds, 10 * _FEWEST_TEST_ROWS)
    n_rows = min(n_test_rows, in_a_fold)
    return Shuffles(n_rows, n_repeats=min(in_a_fold // n_rows, _MOST_REPEATS))


def importance(plan: Plan, folds: list[dict[str, Any]]) -> list[Reply]:
    """From the stored arrays of each fold. The column that matters most comes first."""
    evidence = Evidence.of_fits([_as_fits(number, fold) for number, fold in enumerate(folds)], plan.sign)
    with np.errstate(all="ignore"):
        reaches = _reaches(evidence)
    columns = plan.setup.columns
    names = [column.name for column in columns] if columns else map(str, range(plan.setup.n_features))
    entries = [
        {"column": name, "mean": _finite(mean), "low": _finite(mean - reach), "high": _finite(mean + reach)}
        for name, mean, reach in zip(names, evidence.means.tolist(), reaches.tolist(), strict=True)
    ]
    return sorted(entries, key=lambda entry: math.inf if entry["mean"] is None else -entry["mean"])


def _as_fits(number: int, fold: dict[str, Any]) -> list[Fit]:
    """A column's change of the score has the form of a candidate's score, so it is judged in the same way."""
    by_column = enumerate(zip(fold["importance"], fold["importance_blocks"], strict=True))
    return [Fit(column, number, [change], blocks=blocks.tobytes()) for column, (change, blocks) in by_column]


def _reaches(evidence: Evidence) -> Any:
    """Half the width of each 95% interval."""
    if evidence.n_blocks < _FEWEST_BLOCKS:
        return np.full(len(evidence.means), np.nan)
    return stdtrit(evidence.n_blocks - 1, 0.975) * evidence.standard_errors


def _finite(value: float) -> float | None:
    # Adding 0 keeps a zero positive.
    return value + 0.0 if math.isfinite(value) else None
