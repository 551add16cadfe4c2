"""Selects the fit plot that suits the model's inputs and loss."""

from gdtui.plots.description import Figure
from gdtui.plots.panes.base import Pane, ViewOptions
from gdtui.plots.panes.fit.boundary import BoundaryPane
from gdtui.plots.panes.fit.curve import CurvePane
from gdtui.plots.panes.fit.predictions import PredictionsPane
from gdtui.simulation.run_view import ParameterRunSet
lazy from gdtui.plots.panes.fit.class_curves import ClassCurvesPane
lazy from gdtui.plots.panes.fit.confusion import ConfusionPane
lazy from gdtui.plots.panes.fit.regions import RegionsPane


class FitPane(Pane[ParameterRunSet]):
    def __init__(self) -> None:
        self._curve, self._boundary, self._predictions = CurvePane(), BoundaryPane(), PredictionsPane()

    def describe(self, run_set: ParameterRunSet, options: ViewOptions, width: int, height: int) -> Figure:
        return self._select_pane(run_set, options).describe(run_set, options, width, height)

    def _select_pane(self, run_set: ParameterRunSet, options: ViewOptions) -> Pane[ParameterRunSet]:
        experiment = run_set.initial_experiment
        assert experiment.source.dataset
        input_count = len(experiment.source.dataset.inputs)
        if input_count == 1:
            return ClassCurvesPane() if experiment.loss.output_count > 1 else self._curve
        if not experiment.loss.is_classification or options.x_input_index is not None:
            return self._predictions
        if any(run_set.get_experiment(run).network for run in run_set.runs):  # these panes also draw a linear model
            return RegionsPane() if input_count == 2 else ConfusionPane()
        return self._boundary if input_count == 2 else self._predictions
