"""Opens a recorded run in the viewer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gdtui.api.pipeline import create_view_options
from gdtui.api.screen import run_screen, validate_terminal
from gdtui.check.finding import Finding
from gdtui.config.experiment import Experiment
from gdtui.config.frontend_settings import ScreenConfig
from gdtui.tui.watch.history import LoggedPoint
from gdtui.tui.watch.reference import create_reference
from gdtui.tui.watch.session import ViewerSession
lazy from gdtui.tui.watch.app import launch_viewer


def create_recorded_session(
    steps: ArrayLike,
    losses: ArrayLike,
    parameters: ArrayLike | None = None,
    experiment: Experiment | None = None,
    *,
    finding: Finding | None = None,
    learning_rate: float | None = None,
    title: str = "Monitor",
) -> ViewerSession:
    """Return the viewer's state for `losses` at ascending `steps`, which count updates. A NaN loss is shown as NaN.

    `parameters` has a row for each step, on the scale of `experiment`'s objective; the two add the fit, slope and map
    panes. A correct run is drawn too, with the settings of `finding` or else at `learning_rate`, if either has a rate.
    """
    step_list, loss_list = np.ravel(steps).tolist(), np.ravel(losses).tolist()
    rows: Sequence[Sequence[float] | None] = [None] * len(step_list)
    reference = None
    if parameters is not None and experiment:
        rows, reference = np.asarray(parameters).tolist(), create_reference(experiment, learning_rate, finding)
    session = ViewerSession(title, create_view_options(ScreenConfig()), reference)
    points = [LoggedPoint(step, loss, None, row) for step, loss, row in zip(step_list, loss_list, rows, strict=True)]
    session.history.add_points(points)
    return session


def show_recorded_session(session: ViewerSession) -> None:
    """Run the viewer on `session` until it exits. Without a terminal, raise RuntimeError."""
    validate_terminal()
    run_screen(lambda: launch_viewer(session))
