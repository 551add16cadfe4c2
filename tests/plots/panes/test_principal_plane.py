from types import SimpleNamespace

import numpy as np
import pytest

from gdtui.plots.panes.base import PaneView, ViewOptions, render_panes
from gdtui.plots.panes.map.pane import MapPane
from gdtui.plots.panes.map.plane_losses import plan_grid
from gdtui.plots.panes.map.principal_plane import fit_plane, select_path_steps
from gdtui.plots.panes.surface.pane import SurfacePane
from tests.harness import create_simulation

XOR = "--preset xor --lr 0.5"


def render_step(view, simulation, step, **options):
    simulation.seek(step)
    simulation.timeout.reset_timeout(0)  # no pane needs the verdict
    render_panes(simulation, ViewOptions(use_shading=True, **options), {view: (80, 24)})
    return view.buffer.to_text()


@pytest.mark.parametrize(("step", "tolerance"), [(60, 1e-9), (900, 3e-3)])
def test_plane_matches_the_svd_of_every_step(step, tolerance):
    simulation = create_simulation(XOR)
    simulation.seek(step)
    points = simulation.run.get_parameters(0, step)
    _, singular_values, directions = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    plane = fit_plane(simulation.runs, simulation.run)
    assert np.abs(plane.directions @ directions[:2].T) == pytest.approx(np.eye(2), abs=tolerance)
    assert plane.variance_shares == pytest.approx(singular_values[:2] ** 2 / (singular_values**2).sum(), abs=tolerance)


@pytest.mark.parametrize("pair", [None, (0, 13)])
def test_map_shows_the_loss_of_the_point_that_a_click_selects(pair):
    simulation, view = create_simulation(XOR), PaneView(MapPane())
    render_step(view, simulation, 200, parameter_pair=pair)
    area = view.figure.plot.area
    x, y = np.linspace(area.x.low, area.x.high, 7), np.linspace(area.y.low, area.y.high, 5)
    points = [[view.pane.get_parameters_at(simulation, column, row) for column in x] for row in y]
    shown_losses = view.pane._grid.loss_slice.compute_losses(x, y)
    assert shown_losses == pytest.approx(simulation.objective.compute_loss(points), rel=0.1)


@pytest.mark.parametrize("pane_type", [MapPane, SurfacePane])
def test_captions_say_what_the_directions_are(pane_type):
    simulation, view = create_simulation(XOR), PaneView(pane_type())
    assert "no path yet: downhill, and a random direction" in render_step(view, simulation, 0)
    assert "the path is straight to step 1" in render_step(view, simulation, 1)
    text = render_step(view, simulation, 100)
    assert "two principal directions: 99." in text and "the path is projected" in text


def test_plane_changes_in_jumps():
    simulation, view, captions = create_simulation(XOR), PaneView(MapPane()), set()
    for step in range(200, 800, 20):
        render_step(view, simulation, step)
        captions.add((str(view.figure.captions), view.figure.plot.area.key))
    assert 2 <= len(captions) <= 5


def test_held_biases_stay_out_of_the_plane():
    simulation = create_simulation(f"{XOR} --hold-b")
    biases = list(simulation.objective.parameter_groups.biases)
    assert not fit_plane(simulation.runs, simulation.run).directions[:, biases].any()


def test_large_network_uses_a_sample_and_says_so():
    simulation = create_simulation("--preset circles --hidden 30 --sum --l2 3 --lr 1e-4")
    plan, parameters = plan_grid(simulation.objective, 12_000), simulation.run.parameters
    assert plan.multiplier * plan.model.compute_loss(parameters) == pytest.approx(simulation.run.loss, rel=0.05)
    assert f"on {plan.model.row_count} rows" in render_step(PaneView(MapPane()), simulation, 0)


@pytest.mark.parametrize("pane_type", [MapPane, SurfacePane])
@pytest.mark.parametrize("options", ["--init zeros", "--activation linear --lr 1e6"])
def test_stationary_and_overflowing_paths_are_drawn(pane_type, options):
    simulation, view = create_simulation(f"{XOR} {options}"), PaneView(pane_type())
    assert all("loss on their plane" in render_step(view, simulation, step) for step in (0, 3, 200))


def test_path_skips_evicted_steps_that_are_slow_to_replay():
    def snap_to_checkpoints(steps):
        return np.where(steps > 500, steps - steps % 500, steps)

    run = SimpleNamespace(snap_to_checkpoints=snap_to_checkpoints, trainer=SimpleNamespace(step_microseconds=900))
    assert select_path_steps(run, 1_700).tolist() == [0, 500, 1_000, 1_500, 1_700]
