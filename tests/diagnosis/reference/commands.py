"""A `gdtui run` command line as a value, and the changes that an advice sentence makes to it."""

import argparse
import re
import shlex
from dataclasses import asdict, dataclass, fields, replace

NUMBER = r"(\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?)"


@dataclass(frozen=True)
class Command:
    """Each field is the flag of that name, with its documented default."""

    file: str | None = None
    cost: str | None = None
    x: str | None = None
    y: str | None = None
    loss: str | None = None
    degree: int = 1
    sum: bool = False
    l2: float = 0.0
    holdout: float = 0.0
    hold_b: bool = False
    standardize: bool | None = None
    precondition: bool = False
    optimizer: str = "gd"
    lr: float | None = None
    beta: float = 0.9
    beta2: float = 0.999
    decay: float = 0.0
    batch_size: int = 0
    seed: int = 0
    start: str | None = None

    def __str__(self):
        arguments = [self.file] if self.file else []
        for field in fields(self)[1:]:
            value, flag = getattr(self, field.name), field.name.replace("_", "-")
            if value != field.default:
                arguments.append(
                    f"--{flag}" if value is True else f"--no-{flag}" if value is False else f"--{flag}={value}"
                )
        return shlex.join(arguments)

    @property
    def is_scaled(self):
        return bool(self.standardize or self.precondition)


def parse_command(command_line):
    """Parse `command_line`. An unknown flag is an error, so that no part of a fix is ignored."""
    parser = argparse.ArgumentParser(exit_on_error=False, allow_abbrev=False)
    parser.add_argument("file", nargs="?")
    flags_by_type = {
        str: "cost x y loss optimizer start",
        int: "degree batch-size seed",
        float: "l2 holdout lr beta beta2 decay",
    }
    for value_type, flags in flags_by_type.items():
        for flag in flags.split():
            parser.add_argument(f"--{flag}", type=value_type)
    for flag in ("sum", "hold-b", "standardize", "precondition"):
        parser.add_argument(f"--{flag}", action=argparse.BooleanOptionalAction)
    parser.set_defaults(**asdict(Command()))
    arguments = re.sub(r"--(start|cost) ", r"--\1=", command_line.removeprefix("gdtui run "))  # may begin with "-"
    return Command(**vars(parser.parse_args(shlex.split(arguments))))


def resolve_defaults(command, summary):
    """Copy the learning rate and the scaling from the JSON `summary` to `command`. Automatic scaling preconditions."""
    (run,) = summary["runs"]
    if command.lr is not None:
        assert run["lr"] == command.lr
    if command.lr is not None or command.standardize is not None or command.precondition:
        assert summary["standardized"] == command.is_scaled
    return normalize_command(
        replace(command, lr=run["lr"], precondition=summary["standardized"] and not command.standardize)
    )


def normalize_command(command):
    """Return a form of `command` that is equal for all commands of the same run. `command.lr` must be set."""
    start = command.start and ",".join(str(float(value)) for value in command.start.split(","))
    precondition = command.precondition and bool(command.l2)  # without a penalty, it equals --standardize
    standardize = command.is_scaled and not precondition
    loss = command.file and (command.loss or "mse")
    command = replace(command, start=start, standardize=standardize, precondition=precondition, loss=loss)
    return replace(command, x=command.file and "all", y=None)  # the oracle always fits the last column to the others


def parse_number(text):
    return float(text.replace(",", ""))


def apply_advice(command, advice):
    """Return `command` with exactly the changes that `advice` names, and the step count that it states."""
    match = re.search(
        rf"(?:; |all the same, )([^;]*) to arrive(?:, slowly,)? in (?:about )?{NUMBER} step", advice.replace("−", "-")
    )
    assert match, "the advice does not state the fix"
    instructions, changes = match[1], {}
    numeric_changes = {
        "l2": (rf"--l2 {NUMBER}", float),
        "lr": (rf"use rate {NUMBER}", float),
        "beta": (rf"set beta to {NUMBER}", float),
        "decay": (rf"decay to {NUMBER}", float),
        "batch_size": (rf"batches of {NUMBER}", int),
    }
    for name, (pattern, value_type) in numeric_changes.items():
        if value := re.search(pattern, instructions):
            changes[name] = value_type(parse_number(value[1]))
    constant_changes = {
        "standardize": {"standardize": True, "precondition": False},
        "precondition": {"standardize": None, "precondition": True},
        "take all the rows": {"batch_size": 0},
        "drop the decay": {"decay": 0.0},
    }
    for phrase, values in constant_changes.items():
        if phrase in instructions:
            changes |= values
    changes |= {name: getattr(Command, name) for name in re.findall(r"drop --(\w+)", instructions)}
    if optimizer := re.search(r"switch to (\w+)", instructions):
        changes["optimizer"] = optimizer[1]
    if "start at" in instructions:
        changes["start"] = ",".join(re.findall(r"\b[wb] = (-?[\d.]+(?:e[-+]?\d+)?)", instructions))
    return replace(command, **changes), int(parse_number(match[2]))
