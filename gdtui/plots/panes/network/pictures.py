"""The picture of each unit: its value over the range of the data's one or two inputs."""

from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np

from gdtui.engine.vectors import Array, Parameters
from gdtui.messages.network_names import NetworkNames
from gdtui.models.network.model import Network
from gdtui.models.preprocessing import TrainingData, expand_features
from gdtui.plots.diagram_layers import Pictures
from gdtui.plots.panes.base import ViewOptions
from gdtui.plots.panes.network.geometry import UnitColumn
from gdtui.plots.terminal.shading import CLASS_STYLES

type Shape = tuple[int, ...]  # the pixels along y, if there is a second input, and along x

EXPORTED_PIXEL_COUNTS = (48, 48)


@np.errstate(all="ignore")
def describe_pictures(
    names: NetworkNames, parameters: Parameters, input_count: int, columns: tuple[UnitColumn, ...], options: ViewOptions
) -> list[Pictures]:
    """Return the pictures of each of `columns` that has any, from one forward pass."""
    network = names.network
    shapes = [
        (EXPORTED_PIXEL_COUNTS if options.is_exported else column.pixel_counts)[-input_count:] for column in columns
    ]
    features, slices = _create_grids(network.training_data, input_count, names.degree, frozenset(shapes))
    standardizer = network.standardizer
    scaled_features = (features - standardizer.shift[:, None]) / standardizer.scale[:, None]
    layer_values = [scaled_features, *network.compute_unit_values(parameters, features)]
    pictures = []
    for index, (column, shape) in enumerate(zip(columns, shapes, strict=True)):
        if not column.has_pictures:
            continue
        is_output = index == len(columns) - 1
        values, low, high = _normalize_values(network, layer_values[index][:, slices[shape]], index, is_output)
        bar_heights = (values - low) / np.where(high > low, high - low, 1) if input_count == 1 else None
        values = values.reshape(-1, *shape)
        layer = Pictures(*column, values, bar_heights, use_shading=options.use_shading)
        pictures += _split_by_class(layer) if is_output and len(values) > 1 else [layer]
    return pictures


def _normalize_values(
    network: Network, values: Array, column_index: int, is_output: bool
) -> tuple[Array, Array, Array]:
    """Return `values` within -1 to 1, and the range of each unit's bar chart. An unbounded unit has its own scale."""
    value_range = network.activation.output_range if column_index and not is_output else None
    if is_output and network.is_classification:
        probabilities = network.loss.compute_predictions(values)
        values, value_range = (2 * probabilities - 1, (-1, 1)) if len(values) == 1 else (probabilities, (0, 1))
    if value_range is None:
        values = values / np.abs(values).max(axis=1, keepdims=True)
    values = np.where(np.isfinite(values), values, 0.0)
    if value_range:
        return values, np.array(value_range[0]), np.array(value_range[1])
    return values, values.min(axis=1, keepdims=True, initial=0), values.max(axis=1, keepdims=True, initial=0)


def _split_by_class(pictures: Pictures) -> list[Pictures]:
    """Give each class's probability the color that the class has in the fit pane."""
    return [
        pictures._replace(
            tops=(top,),
            values=pictures.values[index : index + 1],
            bar_heights=None if pictures.bar_heights is None else pictures.bar_heights[index : index + 1],
            positive_style=CLASS_STYLES[index % len(CLASS_STYLES)],
        )
        for index, top in enumerate(pictures.tops)
    ]


@lru_cache(maxsize=4)
def _create_grids(
    data: TrainingData, input_count: int, degree: int, shapes: frozenset[Shape]
) -> tuple[Array, dict[Shape, slice]]:
    """Return the features at the pixels of a grid for each of `shapes`, and the columns of each grid."""
    lows, highs = data.features[:input_count].min(axis=1), data.features[:input_count].max(axis=1)
    grids = []
    for shape in shapes:
        x, *y = ((np.arange(pixel_count) + 0.5) / pixel_count for pixel_count in reversed(shape))
        grid = np.array(np.meshgrid(x, *(fractions[::-1] for fractions in y))).reshape(input_count, -1)
        grids.append(lows[:, None] + (highs - lows)[:, None] * grid)
    bounds = pairwise(accumulate((grid.shape[1] for grid in grids), initial=0))
    slices = {shape: slice(*bound) for shape, bound in zip(shapes, bounds, strict=True)}
    return expand_features(np.hstack(grids), degree), slices
