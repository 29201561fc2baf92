import subprocess
import sys
import textwrap

import montegrad as mg
import numpy as np


def evaluate(model):
    """What a model with no noise returns."""
    return mg.simulate(model, 1)[0]


def assert_right(statistic, exact, power=0.02):
    """It must be within 5 errors, and those small enough to have shown a bias."""
    assert np.all(np.abs(statistic.mean - exact) <= 5 * statistic.std_error + 1e-5 * np.abs(exact))
    assert np.all(statistic.std_error <= power * np.abs(exact))


def run_python(source, *arguments, **options):
    command = [sys.executable, *arguments, "-c", textwrap.dedent(source)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done
