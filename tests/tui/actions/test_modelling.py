"""Building a model in a background job."""

import pytest

from gdtui.tui.actions import modelling
from tests.harness import AppDriver


@pytest.mark.parametrize("mode_keys", ["m right", "w"])
def test_mode_ends_when_a_job_replaces_its_model(monkeypatch, mode_keys):
    monkeypatch.setattr(modelling, "MAX_FOREGROUND_ELEMENTS", 0)
    driver = AppDriver("--preset curve").defer_jobs().press_keys(f": degree enter 1 enter {mode_keys}").finish_jobs()
    assert driver.session.mode is None
    assert driver.press_keys("escape up").simulation.initial_experiment.config.degree == 1


def test_model_job_result_is_discarded_after_other_data_was_opened(monkeypatch):
    monkeypatch.setattr(modelling, "MAX_FOREGROUND_ELEMENTS", 0)
    driver = AppDriver("--preset curve").defer_jobs().press_keys(": degree enter 2 enter")
    assert "Making the model" in driver.get_text()
    driver.press_keys("p houses enter nn").finish_jobs()
    experiment = driver.simulation.initial_experiment
    assert (experiment.source.name, experiment.config.degree, driver.simulation.step) == ("houses", 1, 2)
    assert driver.session.job is None
