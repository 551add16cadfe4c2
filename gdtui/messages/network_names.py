"""Names, in words, for the inputs, units and parameters of a network."""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from gdtui.config.experiment import Experiment
from gdtui.errors import sanitize_text

if TYPE_CHECKING:  # NamedTuple would resolve a lazy import at startup
    from gdtui.models.network.model import Network

MAX_NAME_LENGTH = 16


class NetworkNames(NamedTuple):
    network: Network
    degree: int
    feature_names: tuple[str, ...]
    class_names: tuple[str, ...]  # empty for regression

    def describe_unit(self, layer: int, unit: int) -> str:
        """Name a unit. `layer` is -1 for the features."""
        if layer < 0:
            return self.feature_names[unit]
        if layer < len(self.network.network_spec.hidden_sizes):
            return f"layer {layer + 1} unit {unit + 1}"
        return f"output {self.class_names[unit]}" if self.network.loss.output_count > 1 else "the output"

    def describe_parameter(self, index: int) -> tuple[str, ...]:
        """Return alternative descriptions of the parameter at `index`, longest first."""
        layer, unit, source = self.network.architecture.locate_parameter(index)
        target_name = self.describe_unit(layer, unit)
        short_target_name = target_name.removeprefix("the ")
        if source is None:
            return f"the bias of {target_name}", f"bias of {short_target_name}"
        source_name = self.describe_unit(layer - 1, source)
        return (
            f"the weight from {source_name} to {target_name}",
            f"{source_name} → {short_target_name}",
            f"{f'unit {source + 1}' if layer else source_name} → {short_target_name}",
            f"to {short_target_name}",
        )


def get_network_names(experiment: Experiment) -> NetworkNames | None:
    """Return the names for `experiment`; None unless its model is a network."""
    if not experiment.network:
        return None
    class_names = _shorten_names(experiment.class_names or ())
    return NetworkNames(
        experiment.network, experiment.config.degree, _shorten_names(experiment.feature_names), class_names
    )


@lru_cache(maxsize=8)
def _shorten_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sanitize_text(name, MAX_NAME_LENGTH) for name in names)
