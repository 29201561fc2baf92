"""The keyword options. Each default is that of C++, and None stands for it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum, auto
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypedDict

import numpy as np

from . import _core
from ._arrays import Floats
from ._errors import Shared, function, instance, number
from ._inputs import Data, Param, core_of, cores_of

if TYPE_CHECKING:
    from ._values import Scalar


class Device(StrEnum):
    """Where a program runs. `automatic` takes a GPU if that gains; `reference` is for checking."""

    automatic = auto()
    gpu = auto()
    cpu = auto()
    reference = auto()


class Precision(StrEnum):
    """Of each sample's arithmetic. Totals are always in double precision."""

    float32 = auto()
    float64 = auto()


class Estimator(StrEnum):
    """How a draw is differentiated. `automatic` is pathwise where that is unbiased."""

    automatic = auto()
    pathwise = auto()
    score = auto()
    enumerate = auto()


class Scoring(StrEnum):
    """How a scored draw gets its gradient. The last two need no baseline."""

    plain = auto()
    disarm = auto()
    measure_valued = auto()


class Sampling(StrEnum):
    """How the samples' noise is related."""

    independent = auto()
    antithetic = auto()
    sobol = auto()


class Jumps(StrEnum):
    """`automatic` scores the draws that lead to jumps if it can; `boundary` adds boundary terms."""

    automatic = auto()
    boundary = auto()


class MovingAverage:
    """The mean cost that earlier runs credited to each scored draw of one model."""

    def __init__(self, decay: float = 0.9) -> None:
        self._core = _core.MovingAverage(number(decay, "decay"))

    def values(self) -> Floats:
        """Empty before the first run."""
        return self._core.values()

    def reset(self) -> None:
        """Forgets every run."""
        self._core.reset()


class Baseline(Shared):
    """What is subtracted from the costs of a scored draw. It changes the variance, not the mean."""

    none: ClassVar[Baseline]
    leave_one_out: ClassVar[Baseline]

    def __init__(self, core: object) -> None:
        self._core = instance(core, _core.Baseline, "a baseline that no member of Baseline made")

    @staticmethod
    def constant(value: float) -> Baseline:
        """The same number for every draw."""
        return Baseline(_core.Baseline.constant(number(value, "value")))

    @staticmethod
    def moving_average(state: MovingAverage) -> Baseline:
        """What earlier runs saw. Each run updates it."""
        return Baseline(
            _core.Baseline.moving_average(instance(state, MovingAverage, "state")._core)
        )


Baseline.none = Baseline(_core.Baseline.none())
Baseline.leave_one_out = Baseline(_core.Baseline.leave_one_out())


class Progress(NamedTuple):
    """The samples of a run that are done, and that it has in all."""

    done: int
    total: int


class CompileOptions(TypedDict, total=False):
    """The keywords of `compile`. A choice is a string, or a member of its enumeration."""

    device: Device | str
    precision: Precision | str
    baseline: Baseline | str
    sampling: Sampling | str
    estimator: Estimator | str
    gpu_index: int
    jumps: Jumps | str
    hessian: Iterable[Param[Any]]
    hessian_along: Mapping[Param[Any], Data[Any]]
    value_only: bool
    shift_normals: bool
    scoring: Scoring | str


class DrawOptions(TypedDict, total=False):
    """The keywords of `sample`."""

    estimator: Estimator | str
    baseline: Scalar
    fit_baseline: bool
    path_derivative: bool
    scoring: Scoring | str


class Common(TypedDict, total=False):
    seed: int
    threads: int
    show_progress: bool


class RunOptions(Common, total=False):
    """The keywords of `estimate`. `on_progress` returns False to stop early."""

    samples: float
    on_progress: Callable[[Progress], bool | None]
    keep_batches: bool


class Target(Common, total=False):
    """The keywords of `estimate_until`."""

    std_error: float
    relative_error: float
    min_samples: float
    max_samples: float
    params: Iterable[Param[Any]]
    on_progress: Callable[[Progress], bool | None]


Lowerers = Mapping[str, Callable[[Any], Any]]


def goes_on(answer: object) -> bool:
    """A callback that returns anything but False lets the run go on."""
    return answer is not False and answer is not np.False_


def _on_progress(callback: Callable[[Progress], object]) -> Callable[[Any], bool]:
    function(callback, "on_progress")
    return lambda progress: goes_on(callback(Progress(progress.done, progress.total)))


def _baseline(given: object) -> Any:
    is_name = given in ("none", "leave_one_out")
    return instance(getattr(Baseline, str(given)) if is_name else given, Baseline, "baseline")._core


LOWERERS: Lowerers = {
    "baseline": _baseline,
    "hessian": lambda params: cores_of(params, "hessian"),
    "hessian_along": lambda along: [
        (core_of(param), core_of(direction, "a direction"))
        for param, direction in instance(along, dict, "hessian_along").items()
    ],
    "params": lambda params: cores_of(params, "params"),
    "on_progress": _on_progress,
}


def lowered(options: Mapping[str, Any], lowerers: Lowerers = LOWERERS) -> dict[str, Any]:
    """For the compiled half, which borrows the callbacks: keep the result while it has them."""
    return {
        name: lowerers[name](value) if name in lowerers and value is not None else value
        for name, value in options.items()
        if name != "show_progress"
    }
