import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gdtui.simulation.downsampling import MinMaxDownsampler, get_sampled_steps


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=4), st.integers(1, 70))
def test_downsampler_keeps_extremes_and_last_value(lengths, bucket_size):
    series, downsampler = np.random.default_rng(0).normal(size=3000), MinMaxDownsampler(range(0, 2000, bucket_size))
    for length in sorted(lengths):
        downsampler.append_values(series[downsampler.next_step : length])
        steps, values = downsampler.get_points(length - 1, series[length - 1])
        assert (values.min(), values.max()) == (series[:length].min(), series[:length].max())
        assert steps[-1] == length - 1 and (np.diff(steps) > 0).all()
        assert np.array_equal(values, series[steps.astype(int)])
        assert len(values) <= 2 * (length // bucket_size) + 3


def test_sampled_steps_are_few_and_have_odd_strides():
    steps = get_sampled_steps(1_000_000)
    assert len(steps) < 600
    assert steps[-1] == 1_000_000
    assert (np.diff(steps[:-1]) % 2 == 1).all()
