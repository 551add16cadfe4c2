"""Actions that move through a run and change its learning rate."""

import re
import time

from gdtui.config.frontend_settings import MAX_STEPS, count_epoch_steps, parse_epoch_count
from gdtui.config.value_parsers import parse_int, parse_learning_rate
from gdtui.diagnosis.round_rates import get_adjacent_rate
from gdtui.errors import UserError
from gdtui.lessons.schema import HideableElement
from gdtui.messages.formatting import format_rate
from gdtui.tui.actions.dialogs import RatePrompt
from gdtui.tui.session import Session


def move_one_step(session: Session, direction: int) -> None:
    """Go one step in `direction` (1 or -1), from the pending target step if there is one."""
    simulation, target_step = session.simulation, session.playback.target_step
    clock_step = simulation.step if target_step is None else target_step
    _go_to_run_step(session, max(0, simulation.pacing.to_run_step(simulation.run, clock_step) + direction))


def _go_to_run_step(session: Session, step: int) -> None:
    """Go to the selected run's `step`. In a race of batch sizes, the other runs go to the same epoch."""
    simulation = session.simulation
    session.playback.go_to_step(min(simulation.pacing.to_clock_step(simulation.run, step), MAX_STEPS))


def open_step_prompt(session: Session) -> None:
    sampler = session.simulation.run.trainer.sampler

    def go_to_step(text: str) -> None:
        if match := re.fullmatch(r"(.+)epochs?", text.strip().lower()):
            step = count_epoch_steps(parse_epoch_count(match[1].strip()), sampler)
        else:
            step = parse_int(text, "the step", 0, MAX_STEPS)
        _go_to_run_step(session, step)

    session.open_prompt("Go to step", "", go_to_step, "a step, or a count such as 5 epochs" if sampler else "")


def reset_runs(session: Session) -> None:
    session.apply_and_pause(session.simulation.restart)


def toggle_playback(session: Session) -> None:
    playback = session.playback
    if playback.is_playing or playback.target_step is not None:
        playback.stop()
    elif session.simulation.can_advance:
        playback.play(time.monotonic())
    else:
        raise UserError("there is no next step: r starts afresh, and ← goes back")


def open_rate_prompt(session: Session) -> None:
    simulation = session.simulation
    rate_text = format_rate(simulation.run.trainer.learning_rate)
    session.dialog = RatePrompt("Rate", rate_text, lambda text: simulation.set_learning_rate(parse_learning_rate(text)))


def adjust_rate(session: Session, direction: int) -> None:
    """Set the learning rate to the next round value in `direction` (1 or -1)."""
    session.simulation.set_learning_rate(get_adjacent_rate(session.simulation.run.trainer.learning_rate, direction))


def apply_fix(session: Session) -> None:
    """Apply the selected run's fix; if its search is unfinished, do so when it ends."""
    session.validate_lesson_allows(HideableElement.FIX)
    if session.simulation.run.fix_search_result is None:
        session.show_message("Looking for a cure…")
        session.pending_action = lambda: apply_fix(session)
        return
    session.apply_and_pause(session.simulation.apply_fix)
    session.show_message("The cure is applied, back at the start: space plays it.")
