"""The mode and the actions that move the current point, which then becomes the start."""

import math

from gdtui.config.network_setup import choose_random_seed, has_random_init, randomize_initial_weights
from gdtui.config.value_parsers import parse_float, parse_parameters
from gdtui.engine.vectors import get_search_radii, to_parameters
from gdtui.errors import UserError
from gdtui.messages.formatting import format_number
from gdtui.plots.terminal.axis import round_up
from gdtui.tui.actions.dialogs import KeyHint, Prompt
from gdtui.tui.modes.base import Mode
from gdtui.tui.session import Session, get_bias_index

HORIZONTAL, VERTICAL = 0, 1
ARROW_MOVES = {"left": (HORIZONTAL, -1), "right": (HORIZONTAL, 1), "down": (VERTICAL, -1), "up": (VERTICAL, 1)}
VIEW_ONLY_KEYS = ("d", "v", "/")  # any other unhandled key ends the mode


class MoveMode(Mode):
    def __init__(self, session: Session) -> None:
        self._session, simulation = session, session.simulation
        names, start = simulation.objective.parameter_names, simulation.run.start
        scales = get_search_radii(start)
        if optimum := simulation.objective.optimum:
            pairs = zip(optimum.minimizer, start, strict=True)
            scales = tuple(max(abs(optimal), abs(optimal - initial)) for optimal, initial in pairs)
        self._increments = [round_up(scale / 25) if 1e-290 < scale < 1e290 else 0.1 for scale in scales]
        horizontal_index = session.view.slice_index % len(names) if len(names) > 2 else 0
        vertical_index = get_bias_index(simulation.objective, horizontal_index)
        self._indices_by_axis = horizontal_index, vertical_index

        arrow_hints = [KeyHint("← →", f"Move {names[horizontal_index]}", "right")]
        if simulation.initial_experiment.freezable_indices and vertical_index != horizontal_index:
            arrow_hints.append(KeyHint("↑ ↓", f"Move {names[vertical_index]}", "up"))
        jump_hints = [KeyHint("t", "Type"), KeyHint("r", "Random")]
        jump_hints += [] if simulation.initial_experiment.config.hidden else [KeyHint("m", "Mirror")]
        self.hints = [*arrow_hints, *jump_hints, KeyHint("Enter", "Done"), KeyHint("Esc", "Undo")]

    def handle_key(self, key: str) -> bool:
        session = self._session
        if key in ARROW_MOVES:
            axis, direction = ARROW_MOVES[key]
            self._shift_parameter(self._indices_by_axis[axis], direction)
        elif key == "r":
            randomize_start(session)
        elif key == "m":
            mirror_start(session)
        elif key == "t" or key in "0123456789-":
            open_start_prompt(session, "" if key == "t" else key)
        else:
            if key not in VIEW_ONLY_KEYS:
                session.mode = session.snapshot_before_move = None
            return key == "enter"
        return True

    def _shift_parameter(self, index: int, direction: int) -> None:
        """Move the parameter at `index` to the next multiple of its increment, on the optimizer's scale."""
        simulation, increment = self._session.simulation, self._increments[index]
        parameters = list(simulation.run.parameters)
        multiple = round(parameters[index] / increment) + direction
        decimal_count = 1 - math.floor(math.log10(increment))
        parameters[index] = round(multiple * increment, decimal_count)
        start = to_parameters(simulation.objective.standardizer.to_original_scale(parameters))
        self._session.move_start(lambda: simulation.set_start(start))


def enter_move_mode(session: Session) -> None:
    session.mode = MoveMode(session)
    session.playback.stop()


def randomize_start(session: Session) -> None:
    simulation = session.simulation
    if not simulation.initial_experiment.config.hidden:
        session.move_start(simulation.randomize_start)
        return
    if simulation.initial_experiment.raced_name == "seed":
        raise UserError("each run of this race has its own seed: change the selected run's with Seed (u)")
    seed = choose_random_seed()
    selected = randomize_initial_weights(simulation.initial_experiment, seed)  # raises if its start is not random
    experiment = simulation.experiment.map_runs(
        lambda run: randomize_initial_weights(run, seed) if has_random_init(run) else run
    )
    origin = "" if selected.config.start else f", from seed {seed}"
    session.move_start(lambda: simulation.restart(experiment), f"The initial weights are new{origin}.")


def mirror_start(session: Session) -> None:
    if session.simulation.initial_experiment.config.hidden:
        raise UserError("cannot mirror the start: a network has no known minimum")
    session.move_start(session.simulation.mirror_start)


def open_start_prompt(session: Session, initial_text: str = "") -> None:
    """Open the prompt for the start, with `initial_text` if given, and otherwise the current parameters."""
    simulation = session.simulation
    if simulation.initial_experiment.network:
        _open_parameter_prompt(session, initial_text)
        return

    def set_start(text: str) -> None:
        # A background job may have loaded another problem since the prompt opened.
        start = parse_parameters(text, simulation.objective.parameter_names, simulation.run.original_parameters)
        session.mode = None
        session.move_start(lambda: simulation.set_start(start))

    label = f"Move to {', '.join(simulation.objective.parameter_names)}"
    current_text = ", ".join(format_number(value, 6) for value in simulation.run.original_parameters)
    session.dialog = Prompt(label, initial_text or current_text, set_start, cursor_position=len(initial_text) or None)


def _open_parameter_prompt(session: Session, initial_text: str) -> None:
    """Open a prompt for the selected parameter alone, since a network has too many to type."""
    simulation, names = session.simulation, session.simulation.objective.parameter_names
    index = session.view.slice_index % len(names)

    def set_parameter(text: str) -> None:
        if simulation.objective.parameter_names != names:  # a background job has loaded another problem
            raise UserError(f"the model has changed since {names[index]} was selected: press Esc")
        start = list(simulation.run.original_parameters)
        start[index] = parse_float(text)
        session.mode = None
        description = f"The start is now this point, with {names[index]} = {format_number(start[index])}."
        session.move_start(lambda: simulation.set_start(tuple(start)), description)

    text = initial_text or format_number(simulation.run.original_parameters[index], 6)
    session.dialog = Prompt(f"Move {names[index]} to", text, set_parameter, cursor_position=len(initial_text) or None)
