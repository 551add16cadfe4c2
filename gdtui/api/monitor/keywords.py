"""The keywords of a Monitor: those of `fit` that describe a loop and leave its data alone."""

from collections.abc import Mapping

from gdtui.api.keywords import ALL_SETTINGS, raise_value_errors
from gdtui.check.replay.conventions import KnownSettings
from gdtui.config.setting import Options, parse_options
from gdtui.errors import UserError

MODEL_KEYWORDS = ("loss", "delta", "l2", "l1", "sum", "hold_b")
TRAINING_KEYWORDS = ("optimizer", "lr", "beta", "beta2", "batch_size", "decay")
MONITOR_SETTINGS = {name: ALL_SETTINGS[name] for name in (*MODEL_KEYWORDS, *TRAINING_KEYWORDS)}
DATA_KEYWORDS = ("x", "degree", "holdout", "split", "standardize", "precondition")
NETWORK_KEYWORDS = ("hidden", "activation", "init")
REGRESSION_LOSS_NAMES = ("mse", "mae", "huber")

FUNCTION_FORM_EXAMPLE = """For any other model, give its loss as a function, and record that function's arguments:
  def compute_loss(W1, b1, W2, b2):
      return np.mean((np.tanh(X @ W1 + b1) @ W2 + b2 - y) ** 2)
  monitor = gdtui.Monitor(compute_loss)
  monitor.record(W1, b1, W2, b2, loss=loss)"""


def parse_keywords(keywords: Mapping[str, object], has_loss_function: bool) -> Options:
    """Return the parsed `keywords`. Raise ValueError for one that is invalid or does not apply."""
    given = {name: value for name, value in keywords.items() if value is not None}
    with raise_value_errors(given, ()):
        for name in given:
            if reason := _describe_unusable_keyword(name, has_loss_function):
                raise UserError(reason, setting=name)
        options = parse_options(given, MONITOR_SETTINGS)
        for name in ("lr", "optimizer"):
            if len(options.get(name, ())) > 1:
                raise UserError("a Monitor records one run: give one value", setting=name)
    return options


def _describe_unusable_keyword(name: str, has_loss_function: bool) -> str | None:
    if has_loss_function and name != "lr":
        return "with a loss function, the only option is lr: the function is the model, and the optimizer is inferred"
    if name in DATA_KEYWORDS:
        return "does not apply: give X and y as the loop sees them, after any scaling, split or added features"
    if name in NETWORK_KEYWORDS:
        return f"does not apply: a PyTorch network is read from record(model). {FUNCTION_FORM_EXAMPLE}"
    if name not in MONITOR_SETTINGS:
        return f"not an option of a Monitor; the options are {', '.join(MONITOR_SETTINGS)}"
    return None


def create_known_settings(options: Options) -> KnownSettings:
    return KnownSettings(
        learning_rate=options["lr"][0] if options.get("lr") else None,
        loss_name=options.get("loss"),
        is_summed=bool(options.get("sum")),
    )


def list_loss_names(options: Options, has_classes: bool) -> tuple[str, ...]:
    """Return the losses to try, with the most common first."""
    if options.get("loss") == "log" and not has_classes:
        raise ValueError(
            "loss='log' needs a y of 0 and 1 for one output, and class indices from 0 or one-hot rows for several. "
            + FUNCTION_FORM_EXAMPLE
        )
    if "loss" in options:
        return (options["loss"],)
    if "delta" in options:
        return ("huber",)
    return ("log", *REGRESSION_LOSS_NAMES) if has_classes else REGRESSION_LOSS_NAMES
