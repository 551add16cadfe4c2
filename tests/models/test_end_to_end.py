"""Multiple features, classification, penalties and hold-out data, through the command line and the app."""

import csv
import re

import numpy as np
import pytest

from gdtui.messages.formatting import format_number
from gdtui.models.preprocessing import select_holdout_rows
from gdtui.plots.terminal.cell_buffer import STYLE_SHIFT
from gdtui.plots.terminal.styles import StyleId
from tests.harness import AppDriver

ROW_COUNT = 40
RNG = np.random.default_rng(5)
SIZE, ROOMS = RNG.uniform(500, 3000, ROW_COUNT).round(), RNG.integers(1, 6, ROW_COUNT)
PRICE = (0.2 * SIZE + 15 * ROOMS + RNG.normal(30, 10, ROW_COUNT)).round()
IS_SOLD = RNG.normal(ROOMS, 1.5) > 3
SOLD_LABELS = np.where(IS_SOLD, "Yes", "no")
TOWN = np.resize(["Oslo", "Lima", "Rome"], ROW_COUNT)
FEATURES = np.column_stack((SIZE, ROOMS))
DESIGN_MATRIX = np.column_stack((FEATURES, np.ones(ROW_COUNT)))


@pytest.fixture
def houses_file(write_table):
    return write_table(range(ROW_COUNT), SIZE, ROOMS, TOWN, SOLD_LABELS, PRICE, header="id,size,rooms,town,sold,price")


def solve_least_squares(design_matrix=DESIGN_MATRIX, targets=PRICE):
    return np.linalg.lstsq(design_matrix, targets)[0]


def get_parameters(json_object):
    """Return the weights and the bias of `json_object`, which is a run or the optimum."""
    return [*json_object["weights"], json_object["b"]]


@pytest.mark.parametrize("x_flags", ["--x size,rooms", "--x 2,3", "--x size --x ROOMS", "--x all", "--x 'size, rooms'"])
def test_multiple_features_converge_to_least_squares_solution(run_json, houses_file, x_flags):
    report = run_json(f"{houses_file} {x_flags} --predict 1000,2")
    (run,) = report["runs"]
    expected = solve_least_squares()
    assert (report["features"], run["w"], run["verdict"]) == (["size", "rooms"], None, "converged")
    assert get_parameters(report["optimum"]) == pytest.approx(expected)
    assert run["prediction"] == pytest.approx(expected @ [1000, 2, 1], rel=1e-5)
    assert run["scaled"]["weights"] == pytest.approx(run["weights"] * FEATURES.std(axis=0))


def test_exact_column_name_takes_precedence_over_selector_syntax(run_json, write_table):
    filename = write_table(SIZE, ROOMS, ROOMS**2, PRICE, header='all,"a,b",c,y')
    assert run_json(f"{filename} --x all")["features"] == ["all"]
    assert run_json(f"{filename} --x a,b")["features"] == ["a,b"]


def test_categorical_column_is_one_hot_encoded_without_its_first_category(run_json, houses_file):
    report = run_json(f"{houses_file} --x rooms,town --predict 2,rome")
    expected = solve_least_squares(np.column_stack((ROOMS, TOWN == "Oslo", TOWN == "Rome", np.ones(ROW_COUNT))))
    assert report["features"] == ["rooms", "town=Oslo", "town=Rome"]
    assert report["runs"][0]["prediction"] == pytest.approx(expected @ [2, 0, 1, 1], rel=1e-4)


def test_boolean_feature_accepts_true_or_1_in_a_prediction(run_json, write_table):
    filename = write_table(SIZE, ROOMS > 2, PRICE, header="size,large,price")
    word_run, digit_run = (run_json(f"{filename} --x all --predict 900,{value}")["runs"][0] for value in ("true", "1"))
    assert word_run["prediction"] == digit_run["prediction"]


@pytest.mark.parametrize(
    ("negative_label", "positive_label"), [(0, 1), (-1, 1), ("FALSE", "true"), ("no", "Yes"), ("cat", "dog")]
)
def test_classifier_does_not_depend_on_label_encoding(run_json, run_gdtui, write_table, negative_label, positive_label):
    expected_optimum = run_json(f"{write_table(ROOMS, IS_SOLD.astype(int))} --loss log")["optimum"]
    filename = write_table(ROOMS, [positive_label if is_sold else negative_label for is_sold in IS_SOLD])
    flags = "" if isinstance(negative_label, str) else "--loss log"
    report = run_json(f"{filename} {flags}")
    assert (report["loss"], report["optimum"]) == ("log", expected_optimum)

    run = report["runs"][0]
    assert run["accuracy"] == np.mean((run["w"] * ROOMS + run["b"] > 0) == IS_SOLD)
    if negative_label != 0:
        _, stdout, _ = run_gdtui(f"run {filename} {flags}")
        assert re.search(f'{positive_label}"? counts as 1|-1 counts as 0', stdout)


def test_targets_of_0_and_1_default_to_least_squares(run_gdtui, write_table):
    _, stdout, _ = run_gdtui(f"run {write_table(ROOMS, IS_SOLD.astype(int))}")
    assert "least squares" in stdout
    assert "--loss log fits a classifier" in stdout


def test_last_column_with_two_labels_is_the_default_target(run_json, write_table):
    report = run_json(f"{write_table(SIZE, ROOMS, SOLD_LABELS, header='size,rooms,sold')} --x all")
    assert (report["features"], report["loss"]) == (["size", "rooms"], "log")


def test_log_loss_selects_a_binary_target_in_any_column(run_gdtui, write_table):
    survived, sex = np.resize([0, 1, 1], ROW_COUNT), np.resize(["f", "m"], ROW_COUNT)
    filename = write_table(survived, sex, SIZE, ROOMS, header="survived,sex,fare,age")
    _, stdout, _ = run_gdtui(f"run {filename} --x all --loss log --steps 1")
    assert "x is fare, age and y is survived." in stdout
    assert 'only when --x names it: "sex"' in stdout


def test_holdout_rows_are_excluded_from_training_and_standardization(run_json, houses_file):
    report = run_json(f"{houses_file} --x all --holdout 25% --seed 3")
    run = report["runs"][0]
    is_holdout = select_holdout_rows(ROW_COUNT, 0.25, 3)
    assert is_holdout.sum() == 10
    expected = solve_least_squares(DESIGN_MATRIX[~is_holdout], PRICE[~is_holdout])
    assert get_parameters(report["optimum"]) == pytest.approx(expected)
    assert run["scaled"]["weights"] == pytest.approx(run["weights"] * FEATURES[~is_holdout].std(axis=0))

    holdout_residuals = DESIGN_MATRIX[is_holdout] @ get_parameters(run) - PRICE[is_holdout]
    assert run["holdout_loss"] == pytest.approx(np.mean(holdout_residuals**2))


def test_holdout_that_contains_a_whole_class_is_rejected(run_gdtui, write_table):
    filename = write_table(range(5), select_holdout_rows(5, 0.2, 0).astype(int))
    _, _, stderr = run_gdtui(f"run {filename} --loss log --holdout 0.2")
    assert 'every row of class "1" is held out' in stderr


def test_csv_contains_each_parameter_and_partial_derivative(run_gdtui, houses_file):
    _, stdout, _ = run_gdtui(f"run {houses_file} --x all --sum --start 0.1,2 --lr 1e-9 --steps 1 --format csv")
    rows = csv.DictReader(stdout.splitlines())
    first_row, second_row = ({name: float(cell) for name, cell in row.items()} for row in rows)
    parameter_names, start = ("w1", "w2", "b"), np.array([0.1, 2, 0])
    gradient = 2 * DESIGN_MATRIX.T @ (DESIGN_MATRIX @ start - PRICE)
    assert [first_row[f"slope_{name}"] for name in parameter_names] == pytest.approx(gradient)
    assert [second_row[name] for name in parameter_names] == pytest.approx(start - 1e-9 * gradient)


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ("--x all --degree 20", "230 weights; the maximum is 200"),
        ("--x size --degree 200", "overflow"),
        ("--x size --y price --loss log", "needs a y with 2 to 20 values"),
        ("--x all --start 1", "has 1 values, for w1 to w2 and b"),
        ("--x all --predict 1", "needs one for each of size, rooms"),
        ("--x town --predict Paris", "is not one of Lima, Oslo, Rome"),
        ("--holdout 0.99", "leaves too few"),
        ("--holdout 20", "such as 0.2 or 20%"),
        ("--l2 -1", "--l2"),
    ],
)
def test_invalid_model_settings_are_rejected(run_gdtui, houses_file, flags, expected_message):
    exit_code, _, stderr = run_gdtui(f"run {houses_file} {flags} --steps 1")
    assert exit_code == 2
    assert expected_message in stderr


def test_numpy_snippet_of_the_fix_standardizes_every_feature(run_gdtui, houses_file):
    _, stdout, _ = run_gdtui(f"run {houses_file} --x all --lr 0.01")
    assert "scales differ: size is about 1900, and rooms is about 3.3" in " ".join(stdout.split())

    code_before_loop, code_after_loop = re.split("  # after.*", stdout.split("numpy code:\n")[1])
    namespace = {"np": np, "X": FEATURES, "w": np.zeros(2), "b": 0.0}
    exec(re.sub("(?m)^ +", "", code_before_loop), namespace)
    for _ in range(200):
        errors = namespace["X"] @ namespace["w"] + namespace["b"] - PRICE
        namespace["w"] = namespace["w"] - namespace["lr"] * 2 * namespace["X"].T @ errors / ROW_COUNT
        namespace["b"] -= namespace["lr"] * 2 * errors.mean()
    exec(code_after_loop.strip(), namespace)
    assert [*namespace["w"], namespace["b"]] == pytest.approx(solve_least_squares())


@pytest.mark.parametrize(
    ("columns", "flags", "expected_verdict", "expected_advice"),
    [
        ((SIZE, SIZE + ROOMS, PRICE), "--standardize --steps 50", "crawling", "Nearly collinear: a and b"),
        ((SIZE, 2 * SIZE, PRICE), "", "converged", "Among a and b, one follows from the others"),
        ((SIZE[:2], [1, 2], PRICE[:2]), "", "converged", "2 rows for 3 parameters"),
        ((SIZE, ROOMS, np.sign(ROOMS - 2.5)), "--loss log", "descending", "separable"),
        ((SIZE, ROOMS, SOLD_LABELS), "--lr 0.1 --steps 50", "stuck", "does not overflow, but swings"),
    ],
)
def test_advice_names_the_root_cause(run_json, write_table, columns, flags, expected_verdict, expected_advice):
    run = run_json(f"{write_table(*columns, header='a,b,y')} --x all {flags}")["runs"][0]
    assert run["verdict"] == expected_verdict
    assert expected_advice in run["advice"]
    if fix := run["cure"]:
        assert run_json(fix["command"].removeprefix("gdtui run"))["runs"][0]["verdict"] == "converged"


def test_fix_for_separable_classes_is_a_penalty(run_json, write_table):
    report = run_json(f"{write_table([1, 2, 3, 4], [0, 0, 1, 1])} --loss log")
    assert report["optimum"] is None
    assert "--l2 1" in report["runs"][0]["cure"]["command"]


def test_oscillation_is_reported_before_separability(run_json, write_table):
    filename = write_table([101, 102, 103, 104, 105], [0, 0, 0, 1, 1])
    run = run_json(f"{filename} --loss log --lr 0.1")["runs"][0]
    assert run["verdict"] == "zigzagging"
    assert re.search("rate 0.1 is too high, so the loss swings .* separable", run["advice"])


def test_quasi_complete_separation_is_reported_as_partial(run_json, write_table):
    filename = write_table([0, 0, 0, 1, 1], [0, 1, 0, 1, 1])
    assert "in part" in run_json(f"{filename} --loss log")["runs"][0]["advice"]


def test_oscillating_log_loss_runs_for_100_steps(run_json):
    assert run_json("--preset classes --lr 50")["runs"][0]["steps"] == 100


def test_overfitting_is_reported_only_after_holdout_loss_increases(run_json):
    early_run, late_run = (
        run_json(f"--preset curve --degree 9 --standardize --steps {step_count}")["runs"][0]
        for step_count in (300, 5000)
    )
    assert late_run["holdout_loss"] > 2 * early_run["holdout_loss"]
    assert "overfitting" not in early_run["advice"]
    assert "overfitting" in late_run["advice"]


def test_strong_penalty_is_not_reported_as_overfitting(run_json):
    assert "overfitting" not in run_json("--preset curve --lr 0.01 --l2 1000 --steps 300")["runs"][0]["advice"]


def test_weights_pane_shows_each_value_optimum_and_update_direction():
    driver = AppDriver("--preset classes --start 9,0,0").press_keys("n 4")
    run, lines = driver.simulation.run, driver.get_text().splitlines()
    for index, label in enumerate(("w1 study", "w2 sleep", "│ b  ")):
        row = next(row for row, line in enumerate(lines) if label in line)
        value, optimal_value = run.parameters[index], run.optimum.minimizer[index]
        assert f" {format_number(value)} {format_number(optimal_value)} " in " ".join(lines[row].split())
        assert ("▶" if run.next_state.parameters[index] > value else "◀") in lines[row]


def test_decision_boundary_is_drawn_where_the_logit_is_zero():
    driver = AppDriver("--preset classes").press_keys("g 500 enter 1")
    driver.session.update_view(use_shading=False)
    driver.get_cell_buffer()
    view = driver.app.screen_renderer._panes.panes_by_name["fit"]
    area = view.figure.plot.area
    cells = view.buffer.get_region(*area.box).cells
    rows, columns = np.nonzero((cells >> STYLE_SHIFT) & 0xFFFF == StyleId.RUN_A)
    assert len(rows) > 30

    w1, w2, b = driver.simulation.run.parameters
    study, sleep = area.cell_to_value(columns, rows)
    assert np.abs(w1 * study + w2 * sleep + b).max() < 0.4


def test_loss_pane_shows_holdout_loss_and_its_minimum():
    driver = AppDriver("--preset curve").press_keys("g 20 enter")
    validation_model = driver.simulation.initial_experiment.model.validation_model
    expected_loss = float(validation_model.compute_loss(driver.simulation.run.parameters))
    assert float(re.search(r"held out ([\d.]+)", driver.get_text())[1]) == pytest.approx(expected_loss, rel=1e-3)
    assert "◆" in AppDriver("--preset curve --degree 9 --standardize").press_keys("g 3000 enter 2").get_text()


def test_model_settings_can_be_changed_in_the_app(houses_file):
    driver = AppDriver(f"{houses_file} --x size")
    driver.press_keys("c space m").press_keys("degree enter ctrl+u 2 enter")
    assert driver.simulation.initial_experiment.feature_names == ("size", "rooms", "size^2", "size rooms", "rooms^2")
    driver.press_keys(": L2 enter ctrl+u 3 enter : Holdout enter ctrl+u 0.2 enter : Predict enter 900,2 enter")
    assert "predicts 0" in driver.get_text()
    assert "Map" in driver.press_keys(": Pair enter ctrl+u w1,w2 enter").get_text()
    assert "against rooms" in driver.press_keys(": Predict enter ctrl+u enter : Plot enter rooms enter").get_text()
    driver.press_keys("x copy enter")
    assert "--x size,rooms --y price --degree 2 --holdout 0.2 --l2 3" in driver.clipboard


def test_explanation_terms_sum_to_the_partial_derivative():
    driver = AppDriver("--preset classes --l2 2").press_keys("n v e")
    expected = driver.simulation.objective.compute_batch_gradient(driver.simulation.run.parameters)[1]
    match = re.search(r"slope in w2 = .*? = \(?(\S+?)\)? / 80 \+ (\S+) = ", driver.get_unwrapped_text())
    row_sum, penalty_term = map(float, match.groups())
    assert row_sum / 80 + penalty_term == pytest.approx(expected, rel=1e-3)
