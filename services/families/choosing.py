"""Choosing metrics from the families' tables, and saying why a name or an option does not fit."""

from collections.abc import Collection, Sequence

from scorewell.schemas.base import Wire
from scorewell.services.errors import Invalid, listed, pointer_to, shown, unknown
from scorewell.services.families.family import Family
from scorewell.services.families.table import all_families
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows


def all_metrics() -> list[Metric]:
    """Two families may share a metric, which stands once, or each have their own of the same name."""
    return list(dict.fromkeys(metric for family in all_families() for metric in family.metrics))


def all_synonyms() -> dict[str, str]:
    """The name of the metric that each synonym stands for."""
    return {
        synonym: name for family in all_families() for name, others in family.synonyms.items() for synonym in others
    }


def _fitting(family: Family, rows: Rows) -> list[Metric]:
    return [metric for metric in family.metrics if rows.task in metric.tasks]


def obstacle(family: Family, metric: Metric, rows: Rows) -> str | None:
    """Why a metric, which may be another family's, cannot be computed on these rows of this family."""
    if rows.task in metric.tasks:
        return family.missing_input(metric, rows)
    stem = metric.name.removesuffix("_samples").removesuffix("_micro").removesuffix("_weighted")
    similar = [other for other in _fitting(family, rows) if other.name.startswith(stem)]
    instead = similar or family.usual_metrics[rows.task]
    return (
        f"{metric.name} is for {' or '.join(metric.tasks)} input, and this is {rows.task}. "
        f"These would work: {listed(other.name for other in instead)}."
    )


def _named_anywhere(name: str) -> Metric | None:
    found = (family.metric_named(name) for family in all_families())
    return next(filter(None, found), None)


def find(family: Family, name: str, rows: Rows, pointer: str) -> Metric:
    metric: Metric | None = family.metric_named(name) or _named_anywhere(name)
    if metric is None:
        names = [other.name for other in _fitting(family, rows)]
        raise Invalid.at(pointer, unknown("metric", name, names, all_synonyms()))
    if reason := obstacle(family, metric, rows):
        raise Invalid.at(pointer, reason)
    return metric.aimed(rows)


def named_metrics(family: Family, names: Sequence[str], rows: Rows) -> list[Metric]:
    """Each once, in the order of the request's `metrics`."""
    found = {name: find(family, name, rows, pointer_to("/metrics", index)) for index, name in enumerate(names)}
    return list(found.values())


def default_metrics(family: Family, request: Wire, rows: Rows) -> list[Metric]:
    """The usual ones that the rows allow, and those that an option of the request asks for."""
    wanted = family.usual_metrics[rows.task]
    if asked := family.selecting_options & request.model_fields_set:
        wanted = [
            metric for metric in _fitting(family, rows) if rows.task in metric.usual or asked & set(metric.options)
        ]
    return [metric.aimed(rows) for metric in wanted if not family.missing_input(metric, rows)]


def refuse_idle_options(
    request: Wire, metrics: Sequence[Metric], used: Collection[str] = (), pointer: str = ""
) -> None:
    """`used` are options that have an effect elsewhere in the reply."""
    sent = {option for family in all_families() for option in family.options & request.model_fields_set}
    for option in sorted(sent):
        has_effect = option in used or any(option in metric.options for metric in metrics)
        if request.given(option) and not has_effect:
            users = listed(metric.name for metric in all_metrics() if option in metric.options)
            raise Invalid.at(
                f"{pointer}/{option}", f"{shown(option)} has no effect on these metrics. It changes {users}."
            )
