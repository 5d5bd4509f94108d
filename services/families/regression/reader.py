"""A request's values to checked `Regression` rows."""

from scorewell.schemas.base import Wire
from scorewell.schemas.metrics import RegressionOptions
from scorewell.services.errors import Invalid
from scorewell.services.families.regression.rows import Regression
from scorewell.services.inputs.names import column_order, stems
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.options import read_options

_ADVICE = "Name each column after the output of y_true that it predicts, or send a plain matrix in the same order."


def read_regressors(request: RegressionOptions, models: dict[str, Wire], source: Source) -> list[Regression]:
    """`models` are the parts of the request that hold predictions, by their pointers."""
    truth = source.truth(request, "y_true", models)
    true = truth.numbers(matrix=True)
    if true.ndim == 2:
        source.limits.check("max_classes", true.shape[1], "/y_true", "outputs")
    weight, regressors = source.weights(request), []
    for pointer, model in models.items():
        predicted = source.required(model, "y_pred", pointer)
        pred = predicted.numbers(matrix=True)
        if predicted.kind != truth.kind:
            raise predicted.place.invalid("Only one of y_true and y_pred is written with %. Write them the same way.")
        if pred.size != true.size:
            raise Invalid.at(f"{pointer}/y_pred", f"Expected {true.size // len(true)} values a row, like y_true.")
        pred = pred.reshape(true.shape)
        if len(truth.names) > 1:
            order = column_order(predicted, stems(truth.names), settled=False, advice=_ADVICE)
            if order:
                pred = pred[:, order]
        options = read_options(request)
        regressors.append(Regression(true=source.keep(true), pred=source.keep(pred), weight=weight, options=options))
    return regressors
