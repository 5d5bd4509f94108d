"""/plots. This module is light: matplotlib and scikit-learn are imported when a plot needs them."""

from functools import partial
from typing import Any

from scorewell.schemas.base import RowsRequest
from scorewell.schemas.decisions import OverTimeRequest
from scorewell.schemas.splits import SplitsRequest
from scorewell.services.decisions.models import headline_metrics, study_of_task
from scorewell.services.decisions.wire import completed_request
from scorewell.services.errors import Invalid, pointer_to
from scorewell.services.evaluation.over_time import over_time
from scorewell.services.evaluation.study import Study, by_pointer
from scorewell.services.families.family import Family
from scorewell.services.families.table import all_families
from scorewell.services.inputs.searched_table import with_fields_of_table
from scorewell.services.inputs.source import Source
from scorewell.services.notes import Notes
from scorewell.services.plots.drawing import Drawing

_FAMILY_OF_PLOT = {name: family for family in all_families() for name in family.plots}
# Each plot, and the body that it takes.
PLOT_REQUESTS: dict[str, type[RowsRequest]] = {
    **{name: family.plots[name].request for name, family in _FAMILY_OF_PLOT.items()},
    "over_time": completed_request(OverTimeRequest),
    "splits": SplitsRequest,
}
_MAX_REASONS = 3


def _of_splits(request: SplitsRequest, source: Source) -> Drawing:
    from scorewell.services.plots.splits import draw_splits
    from scorewell.services.splits.indices import read_splitter, reply_of

    splitter = read_splitter(request, source)
    return partial(draw_splits, reply=reply_of(splitter, "indices", source), timeline=splitter.times)


def _of_models(family: Family, name: str, request: Any, source: Source) -> Drawing:
    entry = family.plots[name]
    request = entry.adjust(request)
    given_models = getattr(request, "models", None)
    study = Study.read(family, request, by_pointer(request, given_models, source.limits), source)
    metrics = study.choose(request.metrics)
    study.refuse_idle_options(metrics)
    # A plot shows no slices, and an interval only for the number in its legend.
    study.slices = []
    shown = [metric for metric in metrics if metric.name == entry.legend_metric]
    models = {model: study.findings(position, shown, Notes()) for position, model in enumerate(given_models or [""])}
    for model, findings in models.items():
        if entry.drawing({model: findings}) is None:
            reasons = [note.message for note in findings.overall.notes][:_MAX_REASONS]
            pointer = pointer_to("/models", model) if given_models else ""
            raise Invalid.at(pointer, " ".join([f"These rows give no {name} plot.", *reasons]))
    drawing = entry.drawing(models)
    assert drawing is not None
    return drawing


def _over_time(request: OverTimeRequest, source: Source) -> Drawing:
    study = study_of_task(request, request.models, source)
    metrics = headline_metrics(study) if request.metrics is None else study.choose(request.metrics)
    study.refuse_idle_options(metrics)
    if not any(part.period for part in study.slices):
        raise Invalid.at("/slices", 'This plot needs periods, as in [{"column": "ts", "every": "week"}].')
    models = {name: study.findings(position, metrics, Notes()) for position, name in enumerate(request.models or [""])}
    drawing = over_time(models, [metric.name for metric in metrics])
    if drawing is None:
        raise Invalid.at("/metrics", "Name the metrics to plot.")
    return drawing


def plot(name: str, image_format: str, request: Any, source: Source) -> bytes:
    from scorewell.services.plots.canvas import render

    if name == "splits":
        return render(_of_splits(request, source), image_format)
    request = with_fields_of_table(request, source.table)
    if name == "over_time":
        return render(_over_time(request, source), image_format)
    return render(_of_models(_FAMILY_OF_PLOT[name], name, request, source), image_format)
