"""A source and a config, and the objective and trainers that follow from them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from gdtui.config.network_setup import validate_network_size
from gdtui.config.prediction import parse_prediction_inputs
from gdtui.config.settings import SOURCE_SETTING_NAMES, ExperimentConfig
from gdtui.config.sources import (
    PreprocessingConfig,
    ProblemSource,
    create_preset_source,
    get_class_names,
    get_class_values,
)
from gdtui.config.starts import choose_default_start
from gdtui.diagnosis.learning_rate import suggest_learning_rate
from gdtui.engine.objective import Objective
from gdtui.engine.optimizers import OPTIMIZERS
from gdtui.engine.sampler import BatchSampler
from gdtui.engine.trainer import Trainer
from gdtui.engine.vectors import Parameters, to_parameters
from gdtui.errors import UserError
from gdtui.models.data_model import DataModel, LossSpec
from gdtui.models.linear import LinearModel
from gdtui.models.losses import LOSSES, HuberLoss, Loss, SoftmaxLoss
from gdtui.models.network.architecture import NetworkSpec
from gdtui.models.preprocessing import expand_features, get_feature_names, validate_feature_count
from gdtui.models.regularizers import L1Regularizer, L2Regularizer
lazy from gdtui.models.network.model import Network

MAX_RUNS = 6
PANE_NAMES = ("fit", "loss", "slope", "map", "surface", "network")


class RunConfig(NamedTuple):
    """One run of a race, or the only one. A `learning_rate` of None is chosen automatically."""

    optimizer: str = "gd"
    learning_rate: float | None = None


@dataclass(frozen=True)
class Experiment:
    """Immutable: each `with_` method returns a changed copy."""

    source: ProblemSource
    config: ExperimentConfig
    is_loss_explicit: bool = False  # the user chose it, and needs no hint about the other convention
    is_scaling_automatic: bool = False
    is_start_random: bool = False
    raced_name: str = ""  # the setting that --race varies
    run_experiments: tuple[Experiment, ...] = ()  # of a whole --race, whose other fields are one run's

    @classmethod
    def from_runs(cls, experiments: Sequence[Experiment], index: int = 0) -> Experiment:
        """Return the race of `experiments`, with the fields of the one at `index`. A single one is no race."""
        if len(experiments) == 1:
            return replace(experiments[0], raced_name="")
        return replace(experiments[index], run_experiments=tuple(experiments))

    def map_runs(self, edit: Callable[[Experiment], Experiment], index: int | None = None) -> Experiment:
        """Return `edit(self)`; in a --race, apply `edit` to every run's experiment, or to the one at `index`."""
        runs = [edit(run) if index in (None, i) else run for i, run in enumerate(self.run_experiments)]
        return Experiment.from_runs(runs) if runs else edit(self)

    @classmethod
    def from_source(cls, source: ProblemSource) -> Experiment:
        """Return the source's default experiment. A fit starts at 0, and a formula where its gradient is not 0."""
        experiment = cls(source, ExperimentConfig(**source.options, **source.default_options))
        if source.formula_objective is None:
            return experiment.with_default_start()
        return experiment.with_options(start=experiment.config.start or choose_default_start(source.formula_objective))

    @classmethod
    def from_preset(cls, name: str) -> Experiment:
        return cls.from_source(create_preset_source(name))

    def with_options(self, **options: Any) -> Experiment:
        """Replace fields of the config. On a whole --race this keeps one run: see `map_runs`."""
        is_loss_explicit = self.is_loss_explicit or "loss" in options
        config = replace(self.config, **options)
        return replace(self, config=config, is_loss_explicit=is_loss_explicit, run_experiments=())

    def with_source(self, source: ProblemSource, loss_name: str) -> Experiment:
        """Keep the settings for other columns of data, with no prediction and a start at 0."""
        options: dict[str, Any] = dict.fromkeys(SOURCE_SETTING_NAMES) | dict(source.options)
        config = replace(self.config, loss=loss_name, predict=None, **options)
        return replace(self, source=source, config=config).with_default_start()

    def with_default_start(self) -> Experiment:
        assert self.source.dataset
        validate_feature_count(len(self.source.dataset.inputs), self.config.degree)
        validate_network_size(self)
        return self.with_options(start=self.default_start)

    @property
    def default_start(self) -> Parameters:
        """A fit's zeros. It is empty for hidden layers, whose start follows from `config.init`."""
        return () if self.config.hidden else (0.0,) * ((len(self.feature_names) + 1) * self.loss.output_count)

    def with_run_configs(self, run_configs: Sequence[RunConfig]) -> Experiment:
        optimizers, learning_rates = zip(*run_configs, strict=True)
        return self.with_options(optimizer=optimizers, lr=learning_rates)

    def with_run_config(self, index: int, run_config: RunConfig) -> Experiment:
        """Replace the run at `index`, or append one if `index` is the number of runs."""
        return self.with_run_configs([*self.run_configs[:index], run_config, *self.run_configs[index + 1 :]])

    def with_automatic_rates(self) -> Experiment:
        """Discard the learning rates after a change of scale, unless the runs race between rates."""
        optimizers = [run_config.optimizer for run_config in self.run_configs]
        is_rate_race = len(set(optimizers)) < len(optimizers)
        return self if is_rate_race else self.with_run_configs(list(map(RunConfig, optimizers)))

    def with_scaling(self, standardize: bool = False, precondition: bool = False) -> Experiment:
        return replace(
            self.with_options(standardize=standardize, precondition=precondition), is_scaling_automatic=False
        )

    @property
    def run_configs(self) -> list[RunConfig]:
        """One for each learning rate; a single optimizer applies to all."""
        optimizers = self.config.optimizer
        return [RunConfig(optimizers[index % len(optimizers)], rate) for index, rate in enumerate(self.config.lr)]

    @cached_property
    def loss(self) -> Loss:
        loss, dataset = LOSSES[self.config.loss](), self.source.dataset
        if type(loss) is HuberLoss:
            return HuberLoss(self.config.delta)
        class_count = len(get_class_values(dataset) or ()) if dataset and loss.is_classification else 0
        return SoftmaxLoss(class_count) if class_count > 2 else loss

    @cached_property
    def class_names(self) -> tuple[str, ...] | None:
        """In the order of the outputs, or the 0 and then the 1 of two classes; None for a regression."""
        dataset = self.source.dataset
        return get_class_names(dataset) if dataset and self.loss.is_classification else None

    @property
    def has_penalty(self) -> bool:
        return bool(self.config.l2 or self.config.l1)

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        dataset = self.source.dataset
        return get_feature_names(dataset.input_names, self.config.degree) if dataset else ()

    @cached_property
    def loss_key(self) -> Hashable:
        """Equal for experiments whose losses can be compared."""
        penalizes_scaled_weights = self.has_penalty and self.config.standardize
        layers = self._network_spec._replace(init=None, seed=0)
        return self.source, self._preprocessing, self._loss_spec, layers, penalizes_scaled_weights

    @cached_property
    def _preprocessing(self) -> PreprocessingConfig:
        config = self.config
        split_seed = config.seed if config.has_seeded_split else 0
        return PreprocessingConfig(config.degree, config.holdout, split_seed, self.loss.is_classification, config.split)

    @cached_property
    def _loss_spec(self) -> LossSpec:
        return LossSpec(self.loss, self.config.sum, L2Regularizer(self.config.l2), L1Regularizer(self.config.l1))

    @cached_property
    def _network_spec(self) -> NetworkSpec:
        config = self.config
        return (
            NetworkSpec(config.hidden, config.activation, config.init, config.seed) if config.hidden else NetworkSpec()
        )

    @cached_property
    def _unscaled_objective(self) -> Objective:
        return self.source.get_objective(self._preprocessing, self._loss_spec, self._network_spec)

    @cached_property
    def objective(self) -> Objective:
        unscaled, config = self._unscaled_objective, self.config
        if unscaled.data and (config.standardize or config.precondition):
            return unscaled.data.create_standardized_objective(self.frozen_indices, config.precondition) or unscaled
        return unscaled

    @cached_property
    def model(self) -> DataModel | None:
        """The objective, if it is a fit to data."""
        return self.objective if isinstance(self.objective, DataModel) else None

    @cached_property
    def linear_model(self) -> LinearModel | None:
        """The model, if it has one output and no hidden layer."""
        return self.objective if isinstance(self.objective, LinearModel) else None

    @cached_property
    def network(self) -> Network | None:
        """The model, if it has hidden layers or several outputs."""
        return self.model if not self.linear_model and isinstance(self.model, Network) else None

    @cached_property
    def is_scaled(self) -> bool:
        """False for a formula or constant features, whatever the config requests."""
        return self.objective.standardizer.is_active

    @property
    def scaling_flag(self) -> str | None:
        """The flag that reproduces the scaling. Without a penalty, automatic scaling equals standardizing."""
        if not self.is_scaled:
            return None
        is_preconditioned = self.config.precondition and (self.has_penalty or not self.is_scaling_automatic)
        return "--precondition" if is_preconditioned else "--standardize"

    @property
    def freezable_indices(self) -> frozenset[int]:
        return frozenset(self._unscaled_objective.parameter_groups.biases)

    @property
    def frozen_indices(self) -> frozenset[int]:
        return self.freezable_indices if self.config.hold_b else frozenset()

    @property
    def active_beta_names(self) -> set[str]:
        return {name for optimizer in self.config.optimizer for name in OPTIMIZERS[optimizer].beta_names}

    @cached_property
    def pane_names(self) -> list[str]:
        has_plane, has_layers = len(self.config.start) != 1, bool(self.config.hidden) or self.loss.output_count > 1
        is_available = {"fit": self.source.dataset, "map": has_plane, "surface": has_plane, "network": has_layers}
        return [name for name in PANE_NAMES if is_available.get(name, True)]

    @property
    def initial_parameters(self) -> Parameters:
        """The start, on the scale that the optimizer sees."""
        if not self.config.start and self.network:
            return self.network.create_initial_parameters()
        return to_parameters(self.objective.standardizer.to_standardized_scale(self.config.start))

    def has_same_start(self, other: Experiment) -> bool:
        if self.config.start or other.config.start:
            return self.config.start == other.config.start
        return self.initial_parameters == other.initial_parameters

    def compute_prediction(self, parameters: Parameters) -> float | list[float] | None:
        """Predict `config.predict` from `parameters` on the optimizer's scale: for softmax, each probability."""
        if self.config.predict is None or not self.model or not self.source.dataset:
            return None
        inputs = parse_prediction_inputs(self.config.predict, self.source.dataset)
        prediction = self.model.predict(parameters, expand_features(inputs, self.config.degree))
        return prediction.tolist() if prediction.ndim else float(prediction)

    def create_trainers(self) -> list[Trainer]:
        objective, config, start = self.objective, self.config, self.initial_parameters
        if not config.start and not objective.is_defined(start):
            raise UserError("the loss is too large at the initial weights: give a smaller --init", setting="init")
        if not objective.is_defined(start):
            values = zip(objective.parameter_names, config.start, strict=True)
            location = ", ".join(f"{name} = {value:g}" for name, value in values)
            message = f"the loss or its gradient is undefined or too large at {location}: start somewhere else"
            raise UserError(message, setting="start")
        sampler = self._create_sampler()
        trainers = []
        for optimizer_name, learning_rate in self.run_configs:
            optimizer = OPTIMIZERS[optimizer_name](config.beta, config.beta2)
            trainer = Trainer(objective, learning_rate or 1.0, optimizer, self.frozen_indices, config.decay, sampler)
            if learning_rate is None:
                trainer = replace(trainer, learning_rate=suggest_learning_rate(trainer, start))
            trainers.append(trainer)
        return trainers

    @cached_property
    def trainers(self) -> list[Trainer]:
        """One for each run, cached since an automatic rate takes trial runs."""
        return [run.trainers[0] for run in self.run_experiments] or self.create_trainers()

    def _create_sampler(self) -> BatchSampler | None:
        batch_size, data = self.config.batch_size, self.objective.data
        if batch_size is None:
            return None
        if data is None:
            raise UserError("mini-batches need rows of data, and a formula has none", setting="batch_size")
        return BatchSampler(data.row_count, batch_size, self.config.seed) if batch_size < data.row_count else None

    def precompute(self) -> Experiment:
        """Fill the caches that need a pass over all rows, so that no key press waits for them later."""
        for experiment in self.run_experiments:
            experiment.precompute()
        unscaled = self._unscaled_objective
        if self.model and unscaled.data:
            preconditioned = unscaled.data.create_standardized_objective(
                self.frozen_indices, penalizes_raw_weights=True
            )
            for objective in filter(None, (unscaled, preconditioned, self.model)):
                _ = objective.optimum
            _ = self.model.validation_model
            if self.config.batch_size:
                self.model.compute_max_row_curvature()
        return self
