"""The encoders of columns that become several numbers: dates, free text and categories with many values."""

from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2, f_regression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, TargetEncoder

from scorewell.services.training.column import Column
from scorewell.services.training.column_kinds import UNSPACED_SCRIPTS
from scorewell.services.training.data import Setup
from scorewell.steps import DateParts

# The terms of a text, or the values of a category, that an estimator gets as dense columns.
FEW = 100
MOST_TERMS = 20_000
# Target encoding makes a column for each class.
_MOST_CLASSES = 20
# One character of a script without spaces, a word of any other, or the empty text of a gap.
_TERM = rf"[{UNSPACED_SCRIPTS}]|[^\W{UNSPACED_SCRIPTS}]+|^$"


def learns_from_target(setup: Setup) -> bool:
    """A clusterer must not see the labels that score it, and the encoders take one target only."""
    return setup.role != "clusterer" and not setup.multilabel and not setup.has_several_targets


def encodes_by_target(setup: Setup) -> bool:
    return learns_from_target(setup) and len(setup.labels or ()) <= _MOST_CLASSES


def many_valued_encoder(setup: Setup, *, sparse: bool) -> Any:
    if not encodes_by_target(setup):
        return OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=FEW, sparse_output=sparse)
    # Cross-fitting: no training row is encoded with its own target.
    folds = KFold(5, shuffle=True, random_state=setup.seed)
    return TargetEncoder(target_type="continuous" if setup.role == "regressor" else "auto", cv=folds)


def text_encoder(setup: Setup, *, all_terms: bool) -> Any:
    selects = not all_terms and learns_from_target(setup)
    n_terms = MOST_TERMS if all_terms or selects else FEW
    terms = TfidfVectorizer(token_pattern=_TERM, ngram_range=(1, 2), max_features=n_terms, sublinear_tf=True)
    steps = [FunctionTransformer(np.ravel, feature_names_out="one-to-one"), terms]
    if selects:
        steps.append(SelectKBest(f_regression if setup.role == "regressor" else chi2, k=FEW))
    return make_pipeline(*steps)


def most_features(setup: Setup) -> int:
    """The most that a first preprocessor gets. A fold may have fewer categories or terms."""
    if setup.columns is None:
        return setup.n_features
    return sum(_most_outputs(column, setup) for column in setup.columns)


def _most_outputs(column: Column, setup: Setup) -> int:
    if column.kind == "date":
        return len(DateParts().get_feature_names_out())
    if column.kind == "many_valued" and encodes_by_target(setup):
        n_classes = len(setup.labels or ())
        return n_classes if n_classes > 2 else 1
    if column.kind in ("text", "many_valued"):
        return FEW
    return column.n_categories or 1


def date_encoder(column: Column, setup: Setup, imputer: Any) -> Any:
    parts = DateParts(column.date_format, tuple(setup.na_values))
    return make_pipeline(parts, imputer) if imputer else parts
