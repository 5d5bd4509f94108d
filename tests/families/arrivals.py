"""A whole family of tasks in one file: predicted arrival times, where the stops of one trip are not independent."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from scorewell.schemas.base import Items, Labels, Numbers, names_from
from scorewell.schemas.metrics import AnyBundle, Sampling
from scorewell.services.families.family import Family, PlotKind
from scorewell.services.families.findings import Details
from scorewell.services.metrics.metric import UNBOUNDED, Direction, Metric
from scorewell.services.metrics.rows import Rows
from scorewell.services.reports.sections import Section
from scorewell.services.uncertainty.methods import IntervalMethods

TASKS = ("arrivals",)


class ArrivalsRequest(Sampling):
    y_true: Numbers = None
    y_pred: Numbers = None
    y_latest: Numbers = Field(None, description="The time that the model promises.")
    trip: Labels = None
    metrics: Items[Annotated[str, names_from("arrivals")]] | None = None


class ArrivalsBundle(AnyBundle):
    task: Literal["arrivals"]
    n_late: int


@dataclass(kw_only=True)
class Arrivals(Rows):
    pred: np.ndarray
    latest: np.ndarray | None

    row_fields = (*Rows.row_fields, "latest")
    task = "arrivals"


@dataclass
class LateStops(Details):
    n_late: int

    def fields(self):
        return {"n_late": self.n_late}

    def sections(self):
        return [Section("Late stops", ["stops"], [[str(self.n_late)]])]


class TripIntervals(IntervalMethods):
    group_noun = "trips"


def share_within(minutes, rows):
    return rows.mean(np.abs(rows.pred - rows.true) <= minutes)


def error_histogram(models):
    (findings,) = models.values()
    errors = findings.rows.pred - findings.rows.true

    def draw(figure):
        figure.add_subplot(title="Minutes off").hist(errors)

    return draw


BIAS = Metric(
    "bias",
    "Mean of y_pred - y_true.",
    lambda rows: rows.mean(rows.pred - rows.true),
    TASKS,
    better=Direction.NEAREST_ZERO,
    range=UNBOUNDED,
    usual=TASKS,
)
# Classification has a metric of this name too.
ACCURACY = Metric("accuracy", "Share of stops within a minute.", partial(share_within, 1), TASKS, usual=TASKS)
KEPT = Metric(
    "kept",
    "Share of promises kept.",
    lambda rows: rows.mean(rows.true <= rows.latest),
    TASKS,
    usual=TASKS,
    proportion=lambda rows: (rows.true <= rows.latest, np.ones(len(rows), bool)),
)
HEADLINES = {"arrivals": ("bias", "accuracy")}
PLOTS = {"arrival_errors": PlotKind(ArrivalsRequest, error_histogram)}


class ArrivalsFamily(Family):
    name = "arrivals"
    tasks = TASKS
    request = ArrivalsRequest
    reply = ArrivalsBundle
    output_fields = ("y_pred", "y_latest")
    metrics = (BIAS, ACCURACY, KEPT)
    headlines = HEADLINES
    intervals = TripIntervals()
    plots = PLOTS

    def read(self, request, models, source):
        true, weight = source.truth(request, "y_true", models).numbers(), source.weights(request)
        found = []
        for pointer, model in models.items():
            pred, promised = source.required(model, "y_pred", pointer), source.optional(model, "y_latest", pointer)
            latest = None if promised is None else source.keep(promised.numbers())
            found.append(
                Arrivals(true=source.keep(true), pred=source.keep(pred.numbers()), latest=latest, weight=weight)
            )
        return found

    def read_units(self, request, rows, source):
        return source.keep_labels(source.required(request, "trip").labels()).codes

    def metric_named(self, name):
        stem, _, minutes = name.partition("@")
        if stem == "within" and minutes.isdecimal():
            return Metric(name, "Share of stops within so many minutes.", partial(share_within, int(minutes)), TASKS)
        return super().metric_named(name)

    def missing_input(self, metric, rows):
        return "kept needs y_latest." if metric is KEPT and rows.latest is None else None

    def details(self, rows, metrics, extras, notes):
        return LateStops(int(np.count_nonzero(rows.true > rows.pred)))


FAMILY = ArrivalsFamily()
