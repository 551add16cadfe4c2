"""Selects the plane that the map and the surface show."""

from gdtui.plots.panes.base import ViewOptions
from gdtui.plots.panes.map.viewport import MapViewport, Viewport
from gdtui.simulation.run_view import ParameterRunSet
lazy from gdtui.plots.panes.map.plane_viewport import PlaneViewport


def select_viewport(current: Viewport, run_set: ParameterRunSet, options: ViewOptions) -> Viewport:
    """Return `current`, or a new viewport if it is of the wrong kind. A network's default is its path's plane."""
    uses_plane = run_set.initial_experiment.network and not options.parameter_pair
    viewport_type = PlaneViewport if uses_plane else MapViewport
    return current if isinstance(current, viewport_type) else viewport_type()
