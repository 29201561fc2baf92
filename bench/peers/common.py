"""Constants and data shared by the peers. The definitions are in workloads.md."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Row = dict[str, Any]
Step = Callable[[], Any]
"""Draws fresh samples and returns the gradient once the device has finished."""

HERE = Path(__file__).parent
DATA = Path(os.environ.get("MONTEGRAD_EXAMPLE_DATA", HERE.parents[1] / "examples/data"))
ALLOWED_STANDARD_ERRORS = 5
FUNNEL_DIM = 32
ASIAN_STEPS = 252
STATES, ACTIONS, HORIZON = 16, 4, 32
LOOP_STEPS = 1000
PATH_STEPS = 64
KNOTS = np.sinh(np.linspace(-2, 2, 200)) / 3

_state, _action = np.indices((STATES, ACTIONS))
NEXT_STATE = (5 * _state + 3 * _action + 1) % STATES
REWARD = np.sin(_state + 2.0 * _action) + _state / STATES


def breast_cancer() -> tuple[Floats, Floats]:
    """Return the 569 x 31 design matrix (bias last) and the 0/1 labels."""
    table = np.loadtxt(DATA / "breast_cancer.csv", delimiter=",", skiprows=1)
    raw, label = table[:, :-1], table[:, -1]
    return np.c_[(raw - raw.mean(0)) / raw.std(0), np.ones(len(raw))], label


def _mean_field(dim: int, amplitude: float, log_scale: float) -> Floats:
    i = np.arange(1, dim + 1)
    return np.r_[amplitude * np.sin(i), log_scale + 0.25 * np.cos(i)]


@dataclass(frozen=True)
class Workload:
    samples: int
    theta: Floats


WORKLOADS = {
    "normal_pathwise": Workload(2**24, np.array([1.0, 0.5, 3.0])),
    "normal_score": Workload(2**24, np.array([1.0, 0.5, 3.0])),
    "funnel_elbo": Workload(2**19, _mean_field(FUNNEL_DIM, 0.5, -0.5)),
    "logistic_elbo": Workload(2**15, _mean_field(31, 0.1, -2.0)),
    "asian_greeks": Workload(2**17, np.array([100.0, 0.2, 0.05, 100.0])),
    "gamma_implicit": Workload(2**21, np.array([2.5, 1.5])),
    "policy_gradient": Workload(2**17, 0.5 * np.cos(np.arange(STATES * ACTIONS))),
    "small_step": Workload(64, _mean_field(FUNNEL_DIM, 0.5, -0.5)),
    "heston_greeks": Workload(2**17, np.array([100, 0.04, 1.5, 0.04, 0.3, -0.7, 0.05, 100])),
    "local_volatility": Workload(2**17, 0.2 - 0.05 * KNOTS + 0.1 * KNOTS**2),
}


def hold_to_avx2() -> None:
    """For every process that this one starts, and for JAX if it has not yet run."""
    os.environ.update(
        MONTEGRAD_BENCH_AVX2="1",
        XLA_FLAGS=os.environ.get("XLA_FLAGS", "") + " --xla_cpu_max_isa=AVX2",
        ATEN_CPU_CAPABILITY="avx2",
        ONEDNN_MAX_CPU_ISA="AVX2",
        MKL_ENABLE_INSTRUCTIONS="AVX2",
    )


def chunk_size(options: list[str], samples: int) -> int:
    """Return 2**K for the option `chunkK`, or all the samples without one."""
    sizes = [2 ** int(o[5:]) for o in options if o.startswith("chunk")]
    return min([samples, *sizes])


def reference(name: str) -> tuple[Floats, Floats]:
    """Return a workload's gradient, and its standard errors, which are 0 where it is exact."""
    entry = json.loads((HERE / "reference.json").read_text())[name]
    gradient = np.array(entry["gradient"])
    return gradient, np.zeros_like(gradient) + entry.get("stderr", 0)
