import json
import shlex
from dataclasses import asdict

import numpy as np
import pytest

from gdtui.config.command import format_arguments, get_explicit_options
from gdtui.config.resolution import resolve_experiment
from gdtui.config.setting import parse_options
from gdtui.config.settings import SETTINGS
from gdtui.errors import UserError
from tests.harness import create_experiment

COMMANDS = [
    "--preset houses --loss mse --lr 0.01",
    "--preset curve --degree 2 --holdout 0.5 --l2 0.1 --sum --predict 1.5 --lr 0.001 --start 1,500,2 --seed 3",
    "--preset line --optimizer gd,adam --lr 0.01,0.5 --precondition --hold-b --beta 0.8 --beta2 0.99",
    "--preset years --lr 0.1 --standardize --batch-size 5 --seed 2 --decay 0.01",
    "--cost 'w^2 + b^4' --optimizer momentum --lr 1e-05 --start -1,0.25",
]


@pytest.mark.parametrize("arguments", COMMANDS)
def test_flags_and_python_values_round_trip(arguments):
    experiment = create_experiment(arguments)
    assert format_arguments(experiment) == shlex.split(arguments)
    options = parse_options(get_explicit_options(experiment), SETTINGS)
    assert resolve_experiment(options).config == experiment.config


@pytest.mark.parametrize("arguments", COMMANDS)
def test_config_is_plain_data(arguments):
    fields = asdict(create_experiment(arguments).config)
    assert json.loads(json.dumps(fields)).keys() == SETTINGS.keys()


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("lr", [1, 5], (1.0, 5.0)),
        ("lr", np.array([0.1, 0.2]), (0.1, 0.2)),
        ("lr", "0,01", (0.01,)),
        ("degree", np.int64(3), 3),
        ("optimizer", ["SGD", "adam"], ("gd", "adam")),
        ("x", ["a,b", 2], ("a,b", "2")),
        ("sum", np.True_, True),
    ],
)
def test_python_value_is_parsed(name, value, expected):
    assert parse_options({name: value}, SETTINGS) == {name: expected}


def test_list_of_numbers_is_never_ambiguous():
    options = parse_options({"start": [1, 0], "predict": 1.125, "preset": "years"}, SETTINGS)
    experiment = resolve_experiment(options)
    assert experiment.compute_prediction(experiment.initial_parameters) == 1.125


@pytest.mark.parametrize(
    ("name", "value"), [("lr", [0, 1]), ("lr", True), ("lr", []), ("sum", 1), ("degree", 2.5), ("seed", {"a": 1})]
)
def test_invalid_python_value_names_its_setting(name, value):
    with pytest.raises(UserError) as error:
        parse_options({name: value}, SETTINGS)
    assert error.value.setting == name
