"""The Python API leaves the caller's process as it was."""

import signal
import subprocess
import sys

from benchmarks.terminal import Terminal

STATE_SCRIPT = """
import gc, os, random, signal, sys, warnings
import gdtui
assert "numpy" not in sys.modules
import numpy as np

def get_state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    random_states = random.getstate(), repr(np.random.get_state())
    gc_state = gc.isenabled(), gc.get_freeze_count()
    streams = sys.stdout, sys.stderr
    return dict(os.environ), gc_state, np.geterr(), random_states, handlers, list(warnings.filters), streams

warnings.simplefilter("error")
np.seterr(all="raise")
gc.disable()
signal.signal(signal.SIGTERM, print)
"""


def test_fit_and_minimize_have_no_side_effects():
    script = f"""{STATE_SCRIPT}
expected_state = get_state()
for result in (
    gdtui.fit([1, 2, None, 4], [2, 5, 1, 7], lr=9, steps=500, start="random", plot=True),
    gdtui.minimize("exp(w^2)", lr=1),
    gdtui.minimize(lambda w: np.sum(w - np.log(w)), 3, lr=5),
):
    repr(result), result.history, result.to_text()
assert get_state() == expected_state
assert not {"textual", "matplotlib"} & sys.modules.keys()
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.stdout, process.stderr, process.returncode) == ("", "", 0)


def test_show_restores_the_process_state_after_a_key_and_a_signal():
    script = f"""{STATE_SCRIPT}
signal.signal(signal.SIGWINCH, lambda *_: None)
signal.signal(signal.SIGTERM, lambda *_: print("handled"))
expected_state = get_state()
gdtui.show([1, 2, 3], [2, 5, 7], steps=3)
gdtui.show(lambda w: w @ w, [1, 2, 3], steps=7)
gc.collect()
print("restored", get_state() == expected_state, signal.getitimer(signal.ITIMER_REAL), signal.set_wakeup_fd(-1))
"""
    with Terminal([sys.executable, "-c", script], (80, 24)) as terminal:
        terminal.wait_for_text("step 3 ")
        terminal.send_keys("q")
        terminal.wait_for_text("step 7 ")
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.wait_for_exit() == 0
        assert terminal.get_text().split("handled")[1].split() == ["restored", "True", "(0.0,", "0.0)", "-1"]
