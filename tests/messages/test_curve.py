"""The description of a loss curve from its values alone."""

import numpy as np
import pytest

from gdtui.messages.curve import describe_loss_curve

STEPS = np.arange(20)
BEST_LOSSES = {"MSE": 2.0, "half-MSE": 1.0}


@pytest.mark.parametrize(
    ("losses", "expected_shape", "expected_level", "expected_text"),
    [
        (np.full(20, 7.5), "constant", "above", "never changes: it stays at 7.5"),
        (3 * 1.1**STEPS, "climbing", None, "climbs from 3 to 18.35"),
        (3 + 90 * np.cos(STEPS / 3.2) ** 2, "oscillating", None, "oscillates between"),
        (5 + 90 * 0.3**STEPS, "flat", "above", "above the best possible MSE (2) and half-MSE (1)"),
        (1.5 + 90 * 0.3**STEPS, "flat", "above", "above the best possible half-MSE (1)."),
        (1 + 90 * 0.3**STEPS, "flat", "at", "within 1% of the best possible half-MSE, 1."),
        (0.5 + 90 * 0.3**STEPS, "flat", "below", "so it is of other data"),
        (2 + 90 * 0.9**STEPS, "falling", "above", "falls from 92 to 14.16"),
        ([9, 5, 4], "falling", "above", "falls from 9 to 4"),
        ([9, 5], "too-short", "above", "too few rows"),
        ([9, 1e200, np.nan], "climbing", None, "from 9 to NaN"),
        ([np.nan, np.nan], "too-short", None, "NaN from the start"),
    ],
)
def test_curve_is_described_with_its_level(losses, expected_shape, expected_level, expected_text):
    description = describe_loss_curve(STEPS[: len(losses)], losses, BEST_LOSSES, is_noiseless=True)
    assert (description.shape, description.level) == (expected_shape, expected_level)
    assert expected_text in description.text


def test_rounding_does_not_put_a_loss_below_the_minimum():
    assert describe_loss_curve([0, 1, 2], [9, 3, 0.33], {"MSE": 0.334}, tolerance=0.005).level == "at"
