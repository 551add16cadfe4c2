"""Networks against finite differences, and whole runs against an independent loop."""

import numpy as np
import pytest

from gdtui.engine.optimizers import Adam
from gdtui.engine.sampler import BatchSampler
from gdtui.engine.trainer import Trainer
from gdtui.engine.trajectory import Trajectory
from gdtui.errors import UserError
from gdtui.models.data_model import LossSpec
from gdtui.models.losses import HalfMeanSquaredError, LogLoss, MeanSquaredError, SoftmaxLoss
from gdtui.models.network.architecture import Architecture, NetworkSpec
from gdtui.models.network.model import Network
from gdtui.models.preprocessing import TrainingData
from gdtui.models.regularizers import L1Regularizer, L2Regularizer

ACTIVATIONS = {
    "tanh": (np.tanh, lambda z: 1 / np.cosh(z) ** 2),
    "relu": (lambda z: np.where(z > 0, z, 0), lambda z: (z > 0) * 1.0),
    "sigmoid": (lambda z: 1 / (1 + np.exp(-z)), lambda z: np.exp(-z) / (1 + np.exp(-z)) ** 2),
    "linear": (lambda z: z, np.ones_like),
}
LOSSES = [MeanSquaredError(), HalfMeanSquaredError(), LogLoss(), SoftmaxLoss(3)]


def create_network(loss, activation="tanh", hidden=(4, 3), row_count=30, **spec_options):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2, row_count)) * [[1], [3]] + [[0], [2]]
    targets = rng.integers(0, max(loss.output_count, 2), row_count) * 1.0
    spec = LossSpec(loss, **spec_options)
    return Network(TrainingData(features, targets), spec, NetworkSpec(hidden, activation))


def compute_reference_loss_and_gradient(network, parameters, rows=slice(None)):
    """The textbook layout: a row for each example, and separate weights and biases."""
    function, derivative = ACTIVATIONS[network.activation.name]
    layers = [(layer[:, :-1], layer[:, -1]) for layer in network.architecture.split_layers(np.array(parameters))]
    inputs, sums = [network.training_data.features.T[rows]], []
    for weights, biases in layers:
        sums.append(inputs[-1] @ weights.T + biases)
        inputs.append(function(sums[-1]))
    z, y = sums[-1], network.training_data.targets[rows, None]
    if isinstance(network.loss, SoftmaxLoss):
        probabilities, y = np.exp(z) / np.exp(z).sum(1, keepdims=True), y == np.arange(3)
        loss, delta = -np.log(probabilities[y]).mean(), probabilities - y
    elif isinstance(network.loss, LogLoss):
        probabilities = 1 / (1 + np.exp(-z))
        loss, delta = -np.log(np.where(y, probabilities, 1 - probabilities)).mean(), probabilities - y
    else:
        factor = 1 if network.loss.name == "mse" else 0.5
        loss, delta = factor * ((z - y) ** 2).mean(), 2 * factor * (z - y)
    gradients = []
    for index in reversed(range(len(layers))):
        gradients.insert(0, np.column_stack((delta.T @ inputs[index], delta.sum(0))).ravel() / len(z))
        if index:
            delta = delta @ layers[index][0] * derivative(sums[index - 1])
    return loss, np.concatenate(gradients)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.display_name)
@pytest.mark.parametrize("is_summed", [False, True])
def test_gradient_matches_finite_differences(loss, activation, is_summed):
    penalties = {"l2": L2Regularizer(0.7), "l1": L1Regularizer(0.4)}
    network = create_network(loss, activation, is_summed=is_summed, **penalties)
    network = network.create_standardized_objective(frozenset(), penalizes_raw_weights=is_summed)
    point = np.random.default_rng(1).normal(size=len(network.parameter_names))
    offsets = 1e-6 * np.eye(len(point))
    expected = (network.compute_loss(point + offsets) - network.compute_loss(point - offsets)) / 2e-6
    assert network.compute_gradients(point) == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.display_name)
@pytest.mark.parametrize(("row_count", "batch_size"), [(30, None), (30, 7), (3_500, None)])
def test_run_matches_independent_loop(loss, activation, row_count, batch_size):
    network = create_network(loss, activation, row_count=row_count)
    sampler = batch_size and BatchSampler(row_count, batch_size, 0)
    trainer, parameters = Trainer(network, 0.01, sampler=sampler), np.array(network.create_initial_parameters())
    trajectory = Trajectory(trainer, trainer.create_initial_state(tuple(parameters)))
    trajectory.extend_to(12)
    for step in range(12):
        expected_loss, _ = compute_reference_loss_and_gradient(network, parameters)
        assert trajectory.get_loss(step) == pytest.approx(expected_loss, rel=1e-11)
        rows = sampler.get_row_indices(step) if sampler else slice(None)
        parameters -= 0.01 * compute_reference_loss_and_gradient(network, parameters, rows)[1]
    assert trajectory.get_state(12).parameters == pytest.approx(parameters, rel=1e-9, abs=1e-13)


@pytest.mark.parametrize("batch_size", [None, 7])
def test_steps_do_not_depend_on_chunking(batch_size):
    network = create_network(LogLoss())
    trainer = Trainer(network, 0.05, Adam(), sampler=batch_size and BatchSampler(30, batch_size, 0))
    state = trainer.create_initial_state(network.create_initial_parameters())
    expected_row = trainer.run_steps(state, 40)[-1].tolist()
    for _ in range(40):
        state = trainer.compute_next_state(state)
    assert state.to_row() == expected_row


def test_penalties_act_on_all_weights_and_no_bias():
    plain = create_network(MeanSquaredError())
    penalized = create_network(MeanSquaredError(), l2=L2Regularizer(3), l1=L1Regularizer(5))
    point = np.full(len(plain.parameter_names), -2.0)
    weight_count = 2 * 4 + 4 * 3 + 3
    expected = 2 * weight_count * (3 * 4 / 2 + 5 * 2) / 30
    assert penalized.compute_loss(point) - plain.compute_loss(point) == pytest.approx(expected)


def test_scaled_parameters_convert_to_the_same_function():
    raw = create_network(SoftmaxLoss(3))
    scaled = raw.create_standardized_objective(frozenset())
    point = np.array(scaled.create_initial_parameters())
    original = scaled.standardizer.to_original_scale(point)
    features = raw.training_data.features
    assert scaled.predict(point, features) == pytest.approx(raw.predict(original, features))
    assert scaled.standardizer.to_standardized_scale(original) == pytest.approx(point)
    gradient = scaled.standardizer.gradients_to_original_scale(scaled.compute_gradients(point))
    assert gradient == pytest.approx(raw.compute_gradients(original))


@pytest.mark.parametrize(("init", "deviation"), [("xavier", 0.2), ("he", (2 / 20) ** 0.5), ("zeros", 0), (3.0, 3)])
def test_initial_weights_have_the_stated_deviation(init, deviation):
    architecture = Architecture((20, 30, 1))
    parameters = np.array(architecture.create_initial_parameters(init, seed=1))
    assert architecture.split_layers(parameters)[0][:, :-1].std() == pytest.approx(deviation, rel=0.08)
    assert not parameters[list(architecture.parameter_groups.biases)].any()


def test_parameter_names_follow_their_locations():
    architecture = Architecture((2, 2, 1))
    assert architecture.parameter_names[2:] == ("b1_1", "w1_2_1", "w1_2_2", "b1_2", "w2_1_1", "w2_1_2", "b2_1")
    locations = map(architecture.locate_parameter, range(9))
    assert list(map(architecture.get_parameter_index, locations)) == list(range(9))


def test_oversized_network_is_refused():
    with pytest.raises(UserError, match="a 2-50-50-1 network has 2,751 parameters; the maximum is 2,000"):
        Architecture((2, 50, 50, 1))


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1.0, 1e3])
def test_fast_tanh_matches_numpy(scale):
    values = scale * np.random.default_rng(0).normal(size=(4, 200))
    expected = np.tanh(values)
    with np.errstate(over="ignore"):
        NetworkSpec().activation.apply_in_place(values)
    assert values == pytest.approx(expected, rel=0, abs=1e-12 * min(scale, 1e-3))


@pytest.mark.parametrize("margin", [-800, -3, 0, 12, 40, 800])
def test_fast_log_loss_keeps_its_digits(margin):
    targets = np.array([[0.0, 1.0, 1.0]])
    with np.errstate(all="ignore"):
        total, errors = LogLoss().compute_total_and_errors(margin * (2 * targets - 1), targets)
    assert total == pytest.approx(3 * np.logaddexp(0, -margin), rel=1e-10, abs=0)
    assert errors == pytest.approx((1 - 2 * targets) * np.exp(-np.logaddexp(0, margin)), abs=1e-15)
