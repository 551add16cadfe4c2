"""Selects a network's weight or bias. While `ViewOptions.is_selecting`, the arrow keys move the selection."""

from gdtui.tui.actions.dialogs import KeyHint
from gdtui.tui.session import Session
lazy from gdtui.models.network.architecture import Architecture, ParameterLocation

ARROW_OFFSETS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}  # in layers, and in parameters


def get_selection_hints(session: Session) -> list[KeyHint]:
    """Return the footer's entries for a selection in progress."""
    network = session.simulation.initial_experiment.network
    horizontal_name = "Layer" if network and network.network_spec.hidden_sizes else "Class"
    return [KeyHint("↑ ↓", "Weight", "down"), KeyHint("← →", horizontal_name, "right"), KeyHint("Esc", "Done")]


def select_parameter(session: Session, index: int) -> None:
    session.update_view(slice_index=index, is_selecting=bool(session.simulation.initial_experiment.network))


def handle_key(session: Session, key: str) -> bool:
    """Move the selection and return True, if `key` is an arrow and a selection is in progress."""
    network = session.simulation.initial_experiment.network
    if not (network and session.is_selecting and key in ARROW_OFFSETS):
        return False
    architecture, (layer_offset, parameter_offset) = network.architecture, ARROW_OFFSETS[key]
    index = session.view.slice_index % architecture.parameter_count
    location = architecture.locate_parameter(index)
    if layer_offset:
        index = architecture.get_parameter_index(_follow_path(architecture, location, layer_offset))
    else:
        start, end = architecture.offsets[location.layer : location.layer + 2]
        index = start + (index - start + parameter_offset) % (end - start)
    select_parameter(session, index)
    return True


def _follow_path(architecture: Architecture, location: ParameterLocation, layer_offset: int) -> ParameterLocation:
    """Return a weight of the adjacent layer on a path through `location`; with one layer, of the adjacent unit."""
    (layer, unit, source), sizes = location, architecture.sizes
    if len(architecture.shapes) == 1:
        return location._replace(unit=(unit + layer_offset) % sizes[1])
    if not 0 <= layer + layer_offset < len(architecture.shapes):
        return location
    if layer_offset > 0:
        return ParameterLocation(layer + 1, unit * sizes[layer + 2] // sizes[layer + 1], unit)
    source = min(unit, sizes[layer] - 1) if source is None else source
    return ParameterLocation(layer - 1, source, source * sizes[layer - 1] // sizes[layer])
