"""A new loss is one class, and a new option is one row, with no other edit."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize

from gdtui.engine.objective import Geometry
from gdtui.engine.sampler import BatchSampler
from gdtui.models import losses
from gdtui.models.losses import LOSSES, Loss, MeanSquaredError
from tests.harness import AppDriver

ROOT = Path(__file__).parents[1]
X = np.linspace(-2, 2, 24)
Y = 3 * X + 1 + np.random.default_rng(0).standard_t(2, 24)
NEW_SETTING = """    warmup: int = define_setting(
        5, SettingGroup.TRAINING, "warm-up steps", parse=int, metavar="N", prompt=PromptText("Warmup", "warm-up steps")
    )
"""
SETTING_PROBE = """
import contextlib, io, json
import gdtui
from gdtui.cli import main
from gdtui.lessons.loader import load_lesson
from tests.harness import AppDriver

with contextlib.redirect_stdout(io.StringIO()) as output:
    main("run --lr 1 --warmup 7 --format json".split())
driver = AppDriver().press_keys(": Warmup enter ctrl+u 4 enter")
prompted_value = driver.simulation.experiment.config.warmup
AppDriver.close_all()
print(json.dumps({
    "flag": json.loads(output.getvalue())["runs"][0]["cure"]["command"],
    "keyword": gdtui.fit(preset="line", lr=1, warmup=8).to_dict()["runs"][0]["cure"]["command"],
    "lesson": load_lesson("lesson.toml").pages[0].experiment.config.warmup,
    "prompt": prompted_value,
}))
"""


@pytest.fixture(autouse=True)
def restore_losses():
    registered = dict(LOSSES)
    yield
    LOSSES.clear()
    LOSSES.update(registered)


@pytest.fixture
def quantile_loss():
    """The class of CONTRIBUTING.md, defined as if in gdtui/models/losses.py."""
    source = re.search(r"```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    exec(source, dict(vars(losses)))


@pytest.mark.parametrize("batch_size", [24, 5])
def test_new_loss_has_its_own_gradient(quantile_loss, run_json, write_table, batch_size):
    flags = f"--loss quantile --lr 0.05 --l2 2 --batch-size {batch_size} --steps 40"
    run = run_json(f"{write_table(X, Y)} {flags}")["runs"][0]
    w = b = 0.0
    for step in range(40):
        rows = BatchSampler(24, batch_size, seed=0).get_row_indices(step)
        errors = np.where(w * X[rows] + b > Y[rows], 0.1, -0.9)
        w, b = w - 0.05 * (np.mean(errors * X[rows]) + 2 / 24 * w), b - 0.05 * errors.mean()
    assert (run["w"], run["b"]) == pytest.approx((w, b))
    residuals = w * X + b - Y
    assert run["loss"] == pytest.approx(np.maximum(0.1 * residuals, -0.9 * residuals).mean() + w * w / 24)


def test_new_loss_is_selectable_and_explained_in_the_app(quantile_loss):
    driver = AppDriver().press_keys("c quantile enter n")
    assert "quantile loss" in driver.get_text().splitlines()[0]
    dataset, (w, b) = driver.simulation.experiment.source.dataset, driver.simulation.run.parameters
    printed = re.search(r"slope in b = .*? = .*? = (\S+)", driver.press_keys("e").get_unwrapped_text())[1]
    assert float(printed) == pytest.approx(np.where(w * dataset.x + b > dataset.y, 0.1, -0.9).mean())


def test_new_smooth_loss_gets_an_optimum_and_a_verdict(run_json, write_table):
    class PseudoHuber(Loss):
        name, display_name, geometry = "pseudo-huber", "pseudo-Huber", Geometry.CONVEX

        def compute_values(self, z, targets):
            return np.hypot(1, z - targets) - 1

        def compute_errors(self, z, targets):
            return (z - targets) / np.hypot(1, z - targets)

    output = run_json(f"{write_table(X, Y)} --loss pseudo-huber")
    expected = minimize(lambda p: np.mean(np.hypot(1, p[0] * X + p[1] - Y) - 1), [0, 0], tol=1e-12).x
    run, optimum = output["runs"][0], output["optimum"]
    assert (optimum["w"], optimum["b"]) == pytest.approx(expected, rel=1e-5)
    assert (run["w"], run["b"], run["verdict"]) == (
        *(pytest.approx(value, rel=1e-4) for value in expected),
        "converged",
    )


def test_subclass_of_a_built_in_loss_inherits_no_fast_path(run_json, write_table):
    class QuarticError(MeanSquaredError):
        name, geometry, gradient_factor = "quartic", Geometry.NONCONVEX, 4.0

        def compute_values(self, z, targets):
            return (z - targets) ** 4

        def compute_errors(self, z, targets):
            return (z - targets) ** 3

    run = run_json(f"{write_table(X, Y)} --loss quartic --lr 1e-5 --steps 1")["runs"][0]
    assert run["w"] == pytest.approx(1e-5 * 4 * np.mean(Y**3 * X))


def test_loss_must_declare_its_geometry():
    with pytest.raises(TypeError, match="must set geometry"):
        type("Undeclared", (MeanSquaredError,), {"name": "undeclared"})


def test_new_setting_is_a_flag_keyword_lesson_key_prompt_and_printed_option(tmp_path):
    shutil.copytree(ROOT / "gdtui", tmp_path / "gdtui")
    settings_path = tmp_path / "gdtui/config/settings.py"
    source = settings_path.read_text(encoding="utf-8").replace("    decay: float =", NEW_SETTING + "    decay: float =")
    settings_path.write_text(source, encoding="utf-8")
    (tmp_path / "lesson.toml").write_text('version = 2\ntitle = "T"\n[[page]]\nsetup = { warmup = 9 }\ntext = "Hi"\n')
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    process = subprocess.run(
        [sys.executable, "-c", SETTING_PROBE], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    results = json.loads(process.stdout)
    assert "--warmup 7" in results["flag"]
    assert re.search("warmup[ =]8", results["keyword"])
    assert (results["lesson"], results["prompt"]) == (9, 4)
