"""Multi-layer perceptrons."""

from typing import Any

from scorewell.services.estimators.entry import Entry, Params, pair


class Network(Entry):
    ability_parameters = ("loss",)

    def python_value(self, parameter: str, value: Any) -> Any:
        if parameter == "hidden_layer_sizes" and isinstance(value, list):
            # Some JSON encoders write 64 as 64.0.
            return tuple(int(size) if type(size) is float and size.is_integer() else size for size in value)
        return super().python_value(parameter, value)

    def cost(self, params: Params) -> float:
        layers = params["hidden_layer_sizes"]
        sizes = layers if isinstance(layers, list | tuple) else [layers]
        return sum(size for size in sizes if type(size) is int) or 1

    def row_width(self, model: Any, n_classes: int) -> int:
        return max(len(biases) for biases in model.intercepts_)


NETWORKS = pair(
    Network,
    "sklearn.neural_network",
    "MLP",
    takes_several_targets=True,
    flexibility=6,
    more_complex=("hidden_layer_sizes",),
    less_complex=("alpha",),
)
