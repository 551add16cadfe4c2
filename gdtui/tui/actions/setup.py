"""The menu that leads to the data, the model and the optimizer."""

from functools import partial

from gdtui.tui.actions import modelling, opening, training
from gdtui.tui.actions.dialogs import MenuItem
from gdtui.tui.session import Session


def open_setup_menu(session: Session) -> None:
    """Open the menu with the entries that apply to the current source. Each names its own key, if it has one."""
    source = session.simulation.initial_experiment.source
    entries = (
        ("Data: preset", "built-in data and costs (p)", opening.open_preset_menu, True),
        ("Data: file", "a CSV file or a workbook of your own (o)", opening.open_file_prompt, True),
        ("Data: columns", "which ones are x and y (c)", opening.open_column_picker, source.table),
        ("Data: formula", "type a cost, in place of data (j)", opening.open_formula_prompt, True),
        ("Model", "the loss, the degree, the penalty", modelling.open_model_menu, source.dataset),
        ("Network", "hidden layers, their activation and init", modelling.open_network_menu, source.dataset),
        ("Optimizer", "the update rule, batches, decay (u)", training.open_optimizer_menu, True),
        ("Race", "several rates or settings at once (k)", training.open_race_menu, True),
    )
    items = [
        MenuItem(name, description, partial(action, session))
        for name, description, action, is_applicable in entries
        if is_applicable
    ]
    session.open_menu("Setup: data, model and optimizer", items)
