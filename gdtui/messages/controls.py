"""The labels by which advice refers to a setting: its flag on the command line, or its key or command in the TUI."""

from typing import NamedTuple

from gdtui.models.losses import LogLoss


class ControlLabels(NamedTuple):
    uses_flags: bool
    l2: str
    l1: str
    degree: str
    other_columns: str
    unfreeze_bias: str
    classification_loss: str
    sheet: str
    choose_columns: str
    choose_categorical: str


FLAG_LABELS = ControlLabels(
    uses_flags=True,
    l2="--l2",
    l1="--l1",
    degree="--degree",
    other_columns="other columns (--x)",
    unfreeze_bias="drop --hold-b",
    classification_loss=f"--loss {LogLoss.name}",
    sheet="--sheet",
    choose_columns="--x and --y",
    choose_categorical="--x names it",
)
KEY_LABELS = ControlLabels(
    uses_flags=False,
    l2="L2 (type :l2)",
    l1="L1 (type :l1)",
    degree="degree (type :degree)",
    other_columns="other columns (c)",
    unfreeze_bias="free b (h)",
    classification_loss=f"{LogLoss.display_name} (type :model)",
    sheet="Sheet (type :sheet)",
    choose_columns="The c key",
    choose_categorical="you choose it (c)",
)
