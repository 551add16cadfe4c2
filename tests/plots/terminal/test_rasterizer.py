import numpy as np
import pytest

from gdtui.plots.terminal import rasterizer
from gdtui.plots.terminal.clipping import clip_polyline
from gdtui.plots.terminal.rasterizer import BRAILLE_BITS, get_patterns, rasterize_polylines

WIDTH, HEIGHT = 60, 20


def rasterize_dots(x, y):
    polyline = clip_polyline(np.array((x, y), float).T, WIDTH, HEIGHT)
    patterns = get_patterns(polyline, WIDTH, HEIGHT)
    is_set = (patterns[:, None, :, None] & BRAILLE_BITS[:, None]).reshape(4 * HEIGHT, 2 * WIDTH)
    return np.argwhere(is_set)[:, ::-1]


@pytest.mark.parametrize("seed", range(40))
def test_segment_has_no_gap_and_stays_within_a_dot_of_the_line(seed):
    start, end = np.random.default_rng(seed).integers(0, (2 * WIDTH, 4 * HEIGHT), (2, 2))
    dots, delta = rasterize_dots(*zip(start, end, strict=True)), end - start
    major_axis = np.abs(delta).argmax()
    assert {tuple(start), tuple(end)} <= set(map(tuple, dots))
    assert len(set(dots[:, major_axis])) == abs(delta[major_axis]) + 1
    assert np.abs((dots - start) @ (delta[1], -delta[0])).max() / np.hypot(*delta) <= 0.75


def test_nan_leaves_a_gap_and_distant_points_are_clipped():
    dots = rasterize_dots([0, 9, np.nan, 20, 1e300], [5.5] * 5)
    assert dots[:, 0].tolist() == [*range(10), *range(20, 2 * WIDTH)]


def test_only_new_shapes_reach_plotext_in_one_call(monkeypatch):
    monkeypatch.setattr(rasterizer, "_dots_by_shape", {})
    dots = np.random.default_rng(0).uniform(0, 60, (22, 2))
    rasterize_polylines([clip_polyline(dots[:20], WIDTH, HEIGHT)])
    vertex_counts, draw_figure = [], rasterizer._draw_figure
    monkeypatch.setattr(
        rasterizer, "_draw_figure", lambda x, *rest: vertex_counts.append(len(x)) or draw_figure(x, *rest)
    )
    translated = np.add(dots[:20], (3, 5))
    rasterize_polylines(clip_polyline(path, WIDTH, HEIGHT) for path in (dots[:21], dots, translated))
    assert vertex_counts == [2 + 2]


def test_dots_do_not_depend_on_the_other_polylines_of_the_frame(monkeypatch):
    rng = np.random.default_rng(0)
    polylines = [clip_polyline(rng.uniform(0, 60, (3, 2)), 30, 15) for _ in range(60)]

    def rasterize_batches(batches):
        monkeypatch.setattr(rasterizer, "_dots_by_shape", {})
        for batch in batches:
            rasterizer.rasterize_polylines(batch)
        return [rasterizer.get_patterns.__wrapped__(polyline, 30, 15).tolist() for polyline in polylines]

    assert rasterize_batches([polylines]) == rasterize_batches([polyline] for polyline in polylines)
