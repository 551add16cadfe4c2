"""The labels of the weights pane, and the weights that it marks as exactly 0."""

from functools import lru_cache
from itertools import zip_longest

from gdtui.errors import sanitize_text
from gdtui.simulation.run_view import ParameterRunSet

ZERO_SYMBOL, ZERO_LABEL = "○", "exactly 0"


def format_labels(run_set: ParameterRunSet, max_length: int) -> tuple[str, ...]:
    """Return a label for each parameter, with names from the data that are cut to `max_length`."""
    experiment, names = run_set.initial_experiment, tuple(run_set.run.objective.parameter_names)
    if experiment.config.hidden:
        return names
    class_names = experiment.class_names if experiment.loss.output_count > 1 else None
    return _format_labels(names, tuple(experiment.feature_names), class_names, max_length)


@lru_cache(maxsize=2)
def _format_labels(
    names: tuple[str, ...], features: tuple[str, ...], classes: tuple[str, ...] | None, max_length: int
) -> tuple[str, ...]:
    features = tuple(sanitize_text(feature, max_length) for feature in features)
    if classes is None:
        return tuple(f"{name} {feature}".rstrip() for name, feature in zip_longest(names, features, fillvalue=""))
    return tuple(f"{sanitize_text(name, max_length)}: {feature}" for name in classes for feature in (*features, "bias"))


def find_zero_weights(run_set: ParameterRunSet) -> list[int]:
    """Return the indices of the weights that are 0; none at step 0, where that is only the default start."""
    run = run_set.run
    weight_indices = run.objective.parameter_groups.weights if run.step else ()
    return [index for index in weight_indices if run.parameters[index] == 0]
