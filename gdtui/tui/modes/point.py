"""The mode that selects a data point and moves it with the arrow keys."""

import numpy as np

from gdtui.errors import UserError
from gdtui.models.preprocessing import expand_features
from gdtui.plots.panes.fit.data_points import compute_data_axes, get_plotted_points
from gdtui.tui.actions.dialogs import KeyHint
from gdtui.tui.actions.point_editing import describe_move, move_point, validate_points_movable
from gdtui.tui.modes.base import Mode
from gdtui.tui.modes.move import ARROW_MOVES
from gdtui.tui.session import Session

MOVES_PER_AXIS = 20
SELECTION_OFFSETS = {"<": -1, ",": -1, ">": 1, ".": 1}
RETAINING_KEYS = (" ", "n", "d", "1", "s", "f")  # any other unhandled key ends the mode


class PointMode(Mode):
    hints = (
        KeyHint("← → ↑ ↓", "Move", "up"),
        KeyHint("< >", "Select", ">"),
        KeyHint("space", "Play"),
        KeyHint("1", "Zoom"),
        KeyHint("Enter", "Done"),
        KeyHint("Esc", "Undo"),
    )
    selected_row: int

    def __init__(self, session: Session) -> None:
        """Select the row with the largest residual from the best fit, or from the current one if none is known."""
        self._session, experiment = session, session.simulation.initial_experiment
        assert experiment.model
        x, y = get_plotted_points(experiment)
        features = expand_features(x[None], experiment.config.degree)
        run = session.simulation.run
        predictions = experiment.model.predict(run.optimum.minimizer if run.optimum else run.parameters, features)
        self.selected_row = int(np.abs(predictions - y).argmax())

    def handle_key(self, key: str) -> bool:
        session, experiment = self._session, self._session.simulation.initial_experiment
        x, y = get_plotted_points(experiment)
        if key in ARROW_MOVES:
            axis_index, direction = ARROW_MOVES[key]
            position = [float(x[self.selected_row]), float(y[self.selected_row])]
            position[axis_index] += direction * compute_data_axes(experiment)[axis_index].span / MOVES_PER_AXIS
            if not move_point(session, self.selected_row, (position[0], position[1])):
                raise UserError(
                    "the point cannot move that way: it stays within the axes, and keeps its class or label"
                )
            session.show_message(describe_move(session, self.selected_row))
        elif key in SELECTION_OFFSETS:
            order = np.lexsort((y, x)).tolist()
            self.selected_row = order[(order.index(self.selected_row) + SELECTION_OFFSETS[key]) % len(order)]
        else:
            if key not in RETAINING_KEYS:
                session.mode = session.snapshot_before_move = None
            return key == "enter"
        return True


def enter_point_mode(session: Session) -> None:
    validate_points_movable(session)
    session.mode = PointMode(session)
    if session.zoomed_pane:
        session.zoomed_pane = "fit"
