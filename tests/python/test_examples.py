"""The examples, and the Python in the manual."""

import contextlib
import io
import math
import re
import runpy
from pathlib import Path

import montegrad as mg
import numpy as np
import pytest

from support import assert_right

ROOT = Path(__file__).parents[2]
BLOCKS = [
    block
    for page in (ROOT / "README.md", ROOT / "docs/python.md")
    for block in re.findall(
        r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", page.read_text(), re.S
    )
]


def example(name):
    return runpy.run_path(str(ROOT / "examples/python" / name))


def test_greeks():
    made = example("greeks.py")

    def by_quadrature(spot=100.0, vol=0.2, barrier=90.0):
        step = 5e-4
        x = math.log(barrier) + step * (np.arange(4000) + 0.5)
        spread, drift = vol / math.sqrt(12), (0.05 - vol**2 / 2) / 12

        def moved(gap):
            return (
                step
                * np.exp(-(((gap - drift) / spread) ** 2) / 2)
                / (spread * math.sqrt(2 * math.pi))
            )

        mass, kernel = moved(x - math.log(spot)), moved(step * np.arange(-1000, 1001))
        for _ in range(11):
            mass = np.convolve(mass, kernel, "same")
        return math.exp(-0.05) * mass @ np.maximum(np.exp(x) - 100, 0)

    assert_right(made["greeks"].value(), by_quadrature())
    for name in ("spot", "vol", "barrier"):
        up, down = (by_quadrature(**{name: made[name].get() * k}) for k in (1.002, 0.998))
        assert_right(made["greeks"].grad(made[name]), (up - down) / (0.004 * made[name].get()))
    assert_right(made["gamma"], math.exp(-(0.35**2) / 2) / math.sqrt(2 * math.pi) / 20)


def test_hierarchical_regression():
    made = example("hierarchical_regression.py")
    frame, fit = made["frame"], made["fit"]
    design = np.c_[np.eye(12)[frame.shop.cat.codes], frame.log_price]
    least_squares = np.linalg.lstsq(design, frame.log_sales)[0]
    # With 50 rows a shop, the priors pull a level by about half a percent of its distance.
    np.testing.assert_allclose(
        [*fit.mean("level"), fit.mean("elasticity")], least_squares, atol=0.02
    )
    assert fit.warnings() == []


def test_stock_network():
    pytest.importorskip("torch", reason="scripts/test-frameworks installs PyTorch.")
    made = example("stock_network.py")
    best = 0.25 * math.sqrt(2 * math.log(5 / (0.25 * math.sqrt(2 * math.pi))))
    np.testing.assert_allclose(made["stocks"] - made["demands"], best, atol=0.03)


@pytest.mark.parametrize(("source", "shown"), BLOCKS, ids=range(len(BLOCKS)))
def test_the_manual_prints_what_it_shows(source, shown, monkeypatch):
    for framework in re.findall(r"^import (torch|jax)", source, re.M):
        pytest.importorskip(framework, reason="scripts/test-frameworks installs it.")
    monkeypatch.setenv("MONTEGRAD_DEVICE", "cpu")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(source, "model.py", "exec"), {"mg": mg, "np": np})
    ours, theirs = (
        re.split(r"(-?\d[\d.]*(?:e-?\d+)?)", re.sub(r"cpu \(.*\)", "", t))
        for t in (printed.getvalue(), shown)
    )
    assert [word.strip() for word in ours[::2]] == [word.strip() for word in theirs[::2]]
    np.testing.assert_allclose(np.float64(ours[1::2]), np.float64(theirs[1::2]), 1e-3)
