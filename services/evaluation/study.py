"""One or several models on the same rows, read from a request once: what /metrics, /compare and /gate start from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from scorewell.schemas.base import Wire
from scorewell.schemas.decisions import Model, Models
from scorewell.schemas.metrics import Classes, ClassificationRequest, ClusteringRequest, Presentation, RegressionRequest
from scorewell.services.errors import Invalid, pointer_to
from scorewell.services.evaluation.slices import Slice, read_slices, sliced
from scorewell.services.families.choosing import choose, refuse_idle_options
from scorewell.services.families.classification.details import Bundle, Extras, bundle
from scorewell.services.families.classification.reader import read_classifiers
from scorewell.services.families.classification.rows import Classification
from scorewell.services.families.regression.reader import read_clustering, read_regressors
from scorewell.services.inputs.source import Source, seed_or_new
from scorewell.services.limits import Limits
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows
from scorewell.services.notes import Notes
from scorewell.services.uncertainty.counts import look_like_counts, with_meaning_of_weights
from scorewell.services.uncertainty.intervals import intervals
from scorewell.services.uncertainty.sample import Sample

Request = ClassificationRequest | RegressionRequest | ClusteringRequest | Models
_CLASSIFICATION_ONLY = (*Classes.model_fields, *Presentation.model_fields, "y_score", "threshold")


def _by_pointer(request: Request, models: Mapping[str, Model] | None, limits: Limits) -> dict[str, Wire]:
    if models is None:
        return {"": request}
    for name in filter(request.given, ("y_pred", "y_score", "threshold")):
        raise Invalid.at(f"/{name}", f"{name} has no effect beside models. Move it into a model.")
    limits.check("max_models", len(models), "/models", "models")
    return {pointer_to("/models", name): model for name, model in models.items()}


def _read_rows(request: Request, models: dict[str, Wire], source: Source) -> Sequence[Rows]:
    if isinstance(request, ClusteringRequest):
        return [read_clustering(request, source)]
    if isinstance(request, ClassificationRequest) or (isinstance(request, Models) and request.task == "classification"):
        return read_classifiers(request, models, source)
    for pointer, part in ({"": request} | models).items() if isinstance(request, Models) else ():
        for name in (name for name in _CLASSIFICATION_ONLY if part.given(name)):
            raise Invalid.at(f"{pointer}/{name}", f"{name} has no effect in regression.")
    return read_regressors(request, models, source)


@dataclass
class Study:
    request: Request
    # Its models are all those of the request.
    sample: Sample
    layouts: list[Extras]
    slices: list[Slice]
    confidence: float | None

    @classmethod
    def read(cls, request: Request, source: Source, models: Mapping[str, Model] | None = None) -> "Study":
        """Without `models`, the request holds one model's outputs itself."""
        rows = tuple(_read_rows(request, _by_pointer(request, models, source.limits), source))
        if not isinstance(request, ClusteringRequest):
            rows = tuple(with_meaning_of_weights(rows, request, source))
        layouts = [
            Extras.read(request, model, source.limits, len(rows))
            if isinstance(model, Classification) and isinstance(request, Presentation)
            else Extras()
            for model in rows
        ]
        sample, confidence = Sample(rows, None, 0, ()), getattr(request, "confidence", None)
        if confidence is None or isinstance(request, ClusteringRequest):
            for name in filter(request.given, ("groups", "n_resamples", "random_state")):
                raise Invalid.at(f"/{name}", f"{name} has no effect without confidence, which asks for intervals.")
        else:
            source.limits.check("max_resamples", request.n_resamples, "/n_resamples", "resamples")
            seed = seed_or_new(request.random_state)
            groups = source.kept_groups(request)
            may_be_counts = request.weights_are is None and groups is None and look_like_counts(rows[0])
            sample = Sample(rows, groups, request.n_resamples, (seed,), may_be_counts)
        return cls(request, sample, layouts, read_slices(request.slices, source), confidence)

    @property
    def sampling(self) -> dict[str, Any]:
        if self.confidence is None:
            return {}
        groups = {} if self.sample.groups is None else {"n_groups": self.sample.n_groups}
        return {"confidence": self.confidence, "random_state": self.sample.seed[0]} | groups

    def of(self, *positions: int) -> Sample:
        return replace(self.sample, models=tuple(self.sample.models[position] for position in positions))

    def choose(self, names: Sequence[str] | None) -> list[Metric]:
        """The named metrics, which every model must allow; without names, the usual ones that all allow."""
        first, *others = (choose(names, model) for model in self.sample.models)
        return [metric for metric in first if all(metric in allowed for allowed in others)] if others else first

    def refuse_idle_options(self, metrics: Sequence[Metric]) -> None:
        calibrated = any("calibration" in layout.curves for layout in self.layouts)
        # The per-class scores always follow zero_division.
        refuse_idle_options(self.request, metrics, ["zero_division", *["n_bins"] * calibrated])

    def bundle(self, position: int, metrics: Sequence[Metric], notes: Notes, confidence: float | None) -> Bundle:
        sample = self.of(position)
        reply = bundle(sample.rows, metrics, self.layouts[position], notes)
        if confidence is not None:
            reply |= self.sampling | {"intervals": intervals(sample, metrics, reply["metrics"], confidence, notes)}
        if self.slices:
            reply |= sliced(sample, self.slices, metrics, confidence)
        if (repeats := sample.rows.repeats) is not None:
            reply["n_samples"] = sample.rows.n_observations
            for entry, part in zip(reply.get("slices", ()), self.slices, strict=True):
                entry["n_samples"] = int(repeats[part.rows].sum())
        return Bundle(sample.rows, reply | {"notes": notes.reply()})
