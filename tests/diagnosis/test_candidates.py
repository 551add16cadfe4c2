"""The candidate fixes, in the order that the manual gives."""

from gdtui.diagnosis.fixes.candidates import FailureMode, generate_candidates
from tests.harness import create_simulation


def test_noise_floor_tries_batches_4_and_16_times_larger():
    run = create_simulation("--batch-size 2 --lr 0.01").run
    noise_floor = FailureMode(is_overshooting=True, is_zigzagging=False, has_no_minimum=False, is_oscillating=True)
    candidates = generate_candidates(run.trainer, run.start, noise_floor, is_nonsmooth=False)
    batch_sizes = [candidate.trainer.sampler.batch_size for candidate in candidates if candidate.trainer.sampler]
    assert [batch_size for batch_size in batch_sizes if batch_size != 2] == [8, 32]
