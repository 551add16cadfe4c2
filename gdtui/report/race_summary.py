"""The table that ends the text report of a --race, with a row for each run."""

from collections.abc import Iterator

from gdtui.config.race_spec import format_race_value, get_race_value
from gdtui.config.settings import SETTINGS
from gdtui.messages.formatting import format_number, format_rate
from gdtui.simulation.data_loss import compute_data_loss, excludes_penalties
from gdtui.simulation.holdout import compute_holdout_loss
from gdtui.simulation.pacing import count_steps_per_epoch
from gdtui.simulation.run import SimulatedRun
from gdtui.simulation.run_view import RUN_LABELS
from gdtui.simulation.simulation import Simulation

SUMMARY_DIGITS = 7


def format_race_summary(simulation: Simulation) -> Iterator[str]:
    rows = [_format_cells(simulation, run) for run in simulation.runs]
    widths = {heading: max(len(heading), *(len(row[heading]) for row in rows)) for heading in rows[0]}
    yield "   " + "  ".join(heading.rjust(width) for heading, width in widths.items())
    for label, row in zip(RUN_LABELS, rows, strict=False):
        yield f"{label}  " + "  ".join(row[heading].rjust(width) for heading, width in widths.items())


def _format_cells(simulation: Simulation, run: SimulatedRun) -> dict[str, str]:
    """Return the row of `run`, by column heading."""
    experiment = simulation.get_experiment(run)
    name, model = experiment.raced_name, experiment.model
    cells = {
        SETTINGS[name].key: format_race_value(name, get_race_value(experiment)),
        "rate": format_rate(run.trainer.learning_rate),
        "steps": f"{run.step:,}",
    }
    if simulation.pacing.is_by_epoch:
        cells["epochs"] = format_number(run.step / count_steps_per_epoch(run), 6)
    loss_heading = "loss without penalty" if excludes_penalties(simulation) else "loss"
    cells[loss_heading] = format_number(compute_data_loss(run), SUMMARY_DIGITS)
    if model and model.validation_model:
        cells["held-out loss"] = format_number(compute_holdout_loss(run, model.validation_model), SUMMARY_DIGITS)
    if model and (accuracy := model.compute_accuracy(run.parameters)) is not None:
        cells["accuracy"] = f"{accuracy:.2%}"
    return cells | {"verdict": str(run.diagnosis.verdict or "")}
