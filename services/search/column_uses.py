"""What a reply says was done to each column of a table."""

from scorewell.services.estimators.entry import Spec
from scorewell.services.training.data import Setup
from scorewell.services.training.features import Features
from scorewell.services.training.pipeline import Encoding


def column_uses(features: Features, steps: list[Spec], setup: Setup) -> list[dict[str, str]] | None:
    if features.columns is None:
        return None
    encoding, uses = Encoding.choose(steps, setup), []
    for column in features.columns:
        if column.kind == "number":
            treatment, detail = "number", "Used as it is."
            gaps = "filled with the training fold's median" if encoding.imputes else "left for the steps to handle"
        else:
            treatment = "category" if encoding.native_categories else "one_hot"
            detail, gaps = (
                f"{column.n_categories:,} categories, learnt in each training fold.",
                "a category of their own",
            )
        detail += f" Its {column.n_missing:,} gaps are {gaps}." if column.n_missing else ""
        uses.append({"name": column.name, "treatment": treatment, "detail": detail})
    return uses + [{"name": name, "treatment": "dropped", "detail": why} for name, why in features.dropped.items()]
