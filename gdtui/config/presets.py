"""Built-in experiments, each of which shows one thing."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gdtui.data.dataset import Dataset, Variable
from gdtui.engine.vectors import Array

PARABOLA = "w^2"  # differentiated by hand, so that it opens without loading sympy


def _create_line_data() -> Dataset:
    x = np.linspace(0, 10, 100)
    return Dataset(x[None], x + 3 + np.random.default_rng(0).random(100))


def _create_houses_data() -> Dataset:
    return Dataset(np.array([[1.0, 2.0]]), np.array([300.0, 500.0]), (Variable("size"),), Variable("price"))


def _create_years_data() -> Dataset:
    year = np.arange(1990.0, 2030.0)
    sales = 20 + 1.5 * (year - 1990) + np.random.default_rng(1).normal(0, 4, 40)
    return Dataset(year[None], sales, (Variable("year"),), Variable("sales"))


def _create_features_data() -> Dataset:
    rng = np.random.default_rng(2)
    size = rng.uniform(40, 200, 60).round()
    bedrooms = np.clip(size / 60 + rng.normal(0.8, 1, 60), 1, 6).round()
    price = (1.6 * size + 18 * bedrooms + rng.normal(40, 18, 60)).round()
    return Dataset(np.array([size, bedrooms]), price, (Variable("size"), Variable("bedrooms")), Variable("price"))


def _create_curve_data() -> Dataset:
    x = np.linspace(-1, 1, 20)
    return Dataset(x[None], np.sin(3 * x) + np.random.default_rng(19).normal(0, 0.25, 20))


def _create_outlier_data() -> Dataset:
    x = np.linspace(0, 4, 25)
    y = 2 * x + 1 + np.random.default_rng(8).normal(0, 0.4, 25)
    y[[20, 23]] = -4.0, -5.0
    return Dataset(x[None].round(3), y.round(2))


def _create_classes_data() -> Dataset:
    rng = np.random.default_rng(3)
    study, sleep = rng.uniform(-2, 2, (2, 80)).round(2)
    passed = np.where(2.2 * study + 1.4 * sleep + 1 + rng.logistic(size=80) > 0, 1.0, 0.0)
    columns = Variable("study"), Variable("sleep")
    return Dataset(np.array([study, sleep]), passed, columns, Variable("passed", ("no", "yes")))


def _create_planar_data(points: Array, classes: Array, labels: tuple[str, ...]) -> Dataset:
    return Dataset(points.round(3), classes, (Variable("x1"), Variable("x2")), Variable("class", labels))


def _create_xor_data() -> Dataset:
    rng = np.random.default_rng(4)
    signs = np.tile([[-1.0, -1.0, 1.0, 1.0], [-1.0, 1.0, -1.0, 1.0]], 30)
    points = signs * rng.uniform(0.25, 1.5, signs.shape)
    return _create_planar_data(points, np.where(signs[0] == signs[1], 1.0, 0.0), ("different", "same"))


def _create_circles_data() -> Dataset:
    rng = np.random.default_rng(5)
    is_outer = np.arange(250) % 2 == 1
    radii = np.where(is_outer, rng.uniform(1.3, 1.9, 250), 0.9 * np.sqrt(rng.random(250)))
    angles = rng.uniform(0, 2 * np.pi, 250)
    return _create_planar_data(radii * [np.cos(angles), np.sin(angles)], is_outer * 1.0, ("inner", "outer"))


def _create_spiral_data() -> Dataset:
    arms, fractions = np.arange(200) % 2 * 1.0, np.linspace(0.08, 1, 200)
    angles = 2.5 * np.pi * fractions + np.pi * arms
    noise = np.random.default_rng(6).normal(0, 0.04, (2, 200))
    return _create_planar_data(2 * fractions * [np.cos(angles), np.sin(angles)] + noise, arms, ("a", "b"))


def _create_three_classes_data() -> Dataset:
    classes = np.arange(120) % 3
    centers = np.array([[-1.0, 1.0, 0.0], [-0.6, -0.6, 1.1]])
    points = centers[:, classes] + np.random.default_rng(11).normal(0, 0.35, (2, 120))
    classes[:3] = 1, 2, 0  # a row of another class in each cluster, so that the loss has a minimum
    return _create_planar_data(points, classes * 1.0, ("a", "b", "c"))


class Preset(NamedTuple):
    summary: str
    source: Callable[[], Dataset] | str  # a dataset factory, or a formula
    options: Mapping[str, Any]  # values of `ExperimentConfig` fields

    @property
    def needs_sympy(self) -> bool:
        return isinstance(self.source, str) and self.source != PARABOLA


def _define_preset(summary: str, source: Callable[[], Dataset] | str, *lr: float, **options: Any) -> Preset:
    return Preset(summary, source, {"lr": lr, **options})


PRESETS = {
    "line": _define_preset("100 noisy points on a line", _create_line_data, 0.01),
    "parabola": _define_preset("J = w²: one parameter, no data", PARABOLA, 0.1, start=(-4.0,)),
    "houses": _define_preset("two houses: small enough to check by hand", _create_houses_data, 0.01, loss="half-mse"),
    "years": _define_preset("years as x: every rate explodes or crawls", _create_years_data, 1e-7),
    "rates": _define_preset(
        "six rates race, from exploding to crawling", _create_line_data, 0.1, 0.03, 0.025, 0.01, 0.001, 0.00001
    ),
    "features": _define_preset("price from size and bedrooms, on different scales", _create_features_data, 0.00002),
    "curve": _define_preset(
        "a curve from powers of x, with rows held out", _create_curve_data, 0.3, degree=3, holdout=0.25
    ),
    "outlier": _define_preset("two outliers pull MSE's line, and not MAE's", _create_outlier_data, 0.02),
    "classes": _define_preset("pass or fail: two classes and their boundary", _create_classes_data, 0.5),
    "three-classes": _define_preset("three classes, and softmax's regions", _create_three_classes_data, 2.0),
    "xor": _define_preset("no line separates these: a hidden layer does", _create_xor_data, 0.5, hidden=(4,)),
    "circles": _define_preset("a disc inside a ring, and two hidden layers", _create_circles_data, 0.3, hidden=(4, 2)),
    "spiral": _define_preset("two arms, which take a larger network", _create_spiral_data, 0.3, hidden=(8, 8)),
    "double-well": _define_preset("two valleys: the start decides which", "w^4 - 3w^2 + w", 0.02, start=(1.9,)),
    "plateau": _define_preset("an almost flat start, then a sudden drop", "1 - exp(-w^2)", 0.3, start=(2.5,)),
    "ravine": _define_preset("steep walls and a gentle floor", "0.1w^2 + 2b^2", 0.45, start=(-5.0, -2.0)),
    "saddle": _define_preset("zero slope, and yet no minimum", "w^2 - b^2 + b^4/4", 0.1, start=(1.5, 0.0)),
    "hills": _define_preset(
        "many valleys, and one is the lowest", "(w^2 + b^2)/20 - cos(1.5w) - cos(1.5b)", 0.15, start=(5.5, 2.6)
    ),
    "rosenbrock": _define_preset("a long, curved valley", "(1 - w)^2 + 100(b - w^2)^2", 0.001, start=(-1.2, 1.0)),
}
