"""Rounding of learning rates to few significant digits."""

import math

MIN_RATE, MAX_RATE = 1e-300, 1e300
ROUND_MANTISSAS = ("1", "1.5", "2", "3", "5", "7")


def get_adjacent_rate(learning_rate: float, direction: int) -> float:
    """Return the nearest round rate above `learning_rate` if `direction` is +1, or below it if −1."""
    decade = math.floor(math.log10(learning_rate))
    exponents = range(decade - 1, decade + 3)
    round_rates = [float(f"{mantissa}e{exponent}") for exponent in exponents for mantissa in ROUND_MANTISSAS]
    if direction > 0:
        return min(MAX_RATE, *(rate for rate in round_rates if rate > learning_rate))
    return max(MIN_RATE, *(rate for rate in round_rates if rate < learning_rate))


def round_rate_down(learning_rate: float, digits: int = 2) -> float:
    """Clamp `learning_rate` to the supported range, and truncate it to `digits` significant digits."""
    clamped_rate = min(max(learning_rate, MIN_RATE), MAX_RATE)
    mantissa, exponent = f"{clamped_rate:.14e}".split("e")  # in decimal digits, where 0.3 is not 0.29999…
    return float(f"{mantissa[: digits + 1]}e{exponent}")
