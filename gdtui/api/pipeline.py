"""The stages that the API and the command line share: from parsed options to a finished simulation or a session."""

from gdtui.config.experiment import Experiment
from gdtui.config.frontend_settings import ScreenConfig, resolve_step_count
from gdtui.config.resolution import resolve_experiment, validate_options_have_effect
from gdtui.config.setting import Options, create_config
from gdtui.config.sources import ProblemSource, ProgressCallback, TableCache
lazy from gdtui.plots.panes.base import ViewOptions
lazy from gdtui.plots.terminal.glyphs import GlyphSet, choose_glyph_set
lazy from gdtui.simulation.simulation import Simulation
lazy from gdtui.simulation.stopping import run_to_step, run_until_stop_criterion
lazy from gdtui.tui.actions.opening import open_column_picker
lazy from gdtui.tui.session import Session
lazy from gdtui.tui.terminal.capabilities import get_color_count

MIN_SHADING_COLOR_COUNT = 256


def ignore_progress(fraction: float) -> None:
    pass


def create_experiment(
    options: Options, source: ProblemSource | None = None, report_progress: ProgressCallback | None = None
) -> Experiment:
    """Resolve `options` for `source`, or for the source that they select, and refuse those that have no effect."""
    experiment = resolve_experiment(options, TableCache(report_progress), source)
    validate_options_have_effect(options, experiment)
    return experiment


def run_experiment(
    experiment: Experiment, options: Options, report_progress: ProgressCallback = ignore_progress
) -> Simulation:
    """Make the steps or epochs of `options` in each run; without either, continue each until its verdict is final."""
    simulation = Simulation(experiment)
    step_counts = [resolve_step_count(options, run.trainer) for run in simulation.runs]
    for run, step_count in zip(simulation.runs, step_counts, strict=True):
        if step_count is None:
            run_until_stop_criterion(run, report_progress)
        else:
            run_to_step(run, step_count, report_progress)
    return simulation


def choose_report_glyphs(options: Options) -> GlyphSet:
    """Return the uncolored glyph set that `options` select."""
    return choose_glyph_set(create_config(ScreenConfig, options).glyphs, False)


def create_view_options(config: ScreenConfig) -> ViewOptions:
    return ViewOptions(
        choose_glyph_set(config.glyphs),
        use_shading=get_color_count() >= MIN_SHADING_COLOR_COUNT,
        show_optimum=not config.hide_answers,
    )


def create_session(experiment: Experiment, options: Options) -> Session:
    """Return the app's state. It opens on the column picker if a file has other columns and `options` select none."""
    config = create_config(ScreenConfig, options)
    session = Session(experiment.precompute(), create_view_options(config), config.speed)
    session.given_option_names = set(options)
    if experiment.source.unused_columns and not (options.get("x") or options.get("y")):
        open_column_picker(session)
    return session
