"""Stochastic optimisation."""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from enum import StrEnum, auto
from typing import Any, Unpack

from . import _core
from ._arrays import Floats
from ._display import as_notes, axes_or_new, html_table, with_error
from ._errors import described, fail, function, listed, number, whole
from ._estimate import Estimate, estimate_core, output_core
from ._inputs import Param
from ._options import LOWERERS, Common, Lowerers, goes_on, lowered
from ._outputs import Output
from ._program import Runnable
from ._progress import Bar
from ._statistics import Statistics

Objective = Callable[..., Estimate]
"""Any source of estimates. It gets the keywords of `estimate`, and must pass them on."""
Schedule = Callable[[float], float]
"""What multiplies the learning rate, given the fraction of the steps that is done."""


@dataclass(frozen=True)
class Sgd:
    """Gradient steps, with momentum."""

    learning_rate: float = 0.01
    momentum: float = 0


@dataclass(frozen=True)
class Adam:
    """Steps that are scaled by the gradient's recent size."""

    learning_rate: float = 0.001
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8


class Goal(StrEnum):
    """Which way a `Trainer` goes."""

    minimize = auto()
    maximize = auto()


def cosine_decay(last: float = 0) -> Schedule:
    """Half a cosine, from 1 down to `last`."""
    return _core.cosine_decay(number(last, "last"))


def exponential_decay(last: float) -> Schedule:
    """From 1 down to `last`, by one factor at each step."""
    return _core.exponential_decay(number(last, "last"))


class TrainOptions(Common, total=False):
    """The keywords of `minimize`. `on_step(step, estimate)` returns False to stop."""

    method: Adam | Sgd
    steps: int
    samples: float
    schedule: Schedule
    params: Iterable[Param[Any]]
    on_step: Callable[[int, Estimate], bool | None]
    clip_norm: float
    weight_decay: float
    patience: int
    least_gain: float
    logged: Iterable[Output]


def _method(method: object) -> Any:
    if not isinstance(method, Adam | Sgd):
        fail(
            f"method is {described(method)}; it must be one such as mg.Adam(0.01) or mg.Sgd(0.01)."
        )
    make = _core.Adam if isinstance(method, Adam) else _core.Sgd
    return make(*(number(x, "a setting of the method") for x in astuple(method)))


def _on_step(callback: Callable[[int, Estimate], object]) -> Callable[[int, Any], bool]:
    function(callback, "on_step")
    return lambda step, core: goes_on(callback(step, Estimate(core)))


def _schedule(schedule: Schedule) -> Schedule:
    function(schedule, "schedule")
    return lambda done: number(schedule(done), "the schedule's result")


FOR_TRAINING: Lowerers = {
    **LOWERERS,
    "method": _method,
    "on_step": _on_step,
    "schedule": _schedule,
    "logged": lambda outputs: list(map(output_core, listed(outputs, Output, "logged"))),
}


@dataclass(frozen=True)
class History:
    """The objective before each step, and the warnings of the last."""

    values: Statistics
    warnings: list[str]

    def plot(self, ax: Any = None) -> Any:
        """Draws the curve, two errors wide on each side, with Matplotlib. Returns the axes."""
        ax = axes_or_new(ax)
        mean, reach = self.values.mean, 2 * self.values.std_error
        (line,) = ax.plot(mean)
        ax.fill_between(
            range(len(mean)), mean - reach, mean + reach, color=line.get_color(), alpha=0.25
        )
        ax.set(xlabel="step", ylabel="objective")
        return ax

    def _rows(self) -> list[list[str]]:
        last = len(self.values) - 1
        shown = sorted({last * k // 8 for k in range(9)}) if last >= 0 else []
        return [with_error(f"step {step}", astuple(self.values[step])) for step in shown]

    def __repr__(self) -> str:
        rows = [["", "objective", "std error"], *self._rows()]
        lines = [f"{label:12}{mean:>13}{error:>12}" for label, mean, error in rows]
        return "\n".join(lines + as_notes(self.warnings))

    def _repr_html_(self) -> str:
        return html_table(["objective", "std error"], self._rows(), as_notes(self.warnings))


def _history(fields: Floats, warnings: list[str]) -> History:
    return History(Statistics(fields), warnings)


def as_source(objective: Objective) -> Callable[..., Any]:
    if not callable(objective):
        fail(f"the objective is {described(objective)}; it must be a Program, or a function.")

    if getattr(objective, "__code__", None) and not inspect.signature(objective).parameters:
        fail("the objective takes no arguments, so it looks like a model. Pass mg.compile(model).")

    def estimate(samples: int, seed: int, threads: int, keep_batches: bool) -> Any:
        run = {"samples": samples, "seed": seed, "threads": threads, "keep_batches": keep_batches}
        return estimate_core(objective(**run), "the objective's result")

    return estimate


def _train(objective: Runnable | Objective, maximizes: bool, options: TrainOptions) -> History:
    given = lowered(options, FOR_TRAINING)
    with Bar(options, "steps", options.get("steps", 1000)) as bar:
        if isinstance(objective, Runnable):
            return _history(*objective._core.train(maximizes, given, bar))
        return _history(*_core.train(as_source(objective), maximizes, given, bar))


def minimize(objective: Runnable | Objective, **options: Unpack[TrainOptions]) -> History:
    """Moves the parameters downhill: by default 1,000 steps of Adam, with 256 fresh samples each.

    `TrainOptions` lists the keywords. If a step fails, they keep their values from before it.
    """
    return _train(objective, False, options)


def maximize(objective: Runnable | Objective, **options: Unpack[TrainOptions]) -> History:
    """`minimize`, but uphill."""
    return _train(objective, True, options)


class Optimizer:
    """Takes one step at a time, for loops of your own. By default it moves every parameter."""

    def __init__(
        self, method: Adam | Sgd | None = None, params: Iterable[Param[Any]] | None = None
    ) -> None:
        self._core = _core.Optimizer(lowered({"method": method, "params": params}, FOR_TRAINING))
        self._turn = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        fail("this cannot be copied or pickled. A Trainer's save and load keep a run.")

    def descend(self, estimate: Estimate, scale: float = 1) -> None:
        """A step downhill. `scale` multiplies the learning rate."""
        with self._turn:
            self._core.descend(estimate_core(estimate), number(scale, "scale"))

    def ascend(self, estimate: Estimate, scale: float = 1) -> None:
        """A step uphill."""
        with self._turn:
            self._core.ascend(estimate_core(estimate), number(scale, "scale"))


class Trainer:
    """`minimize` or `maximize` in parts. Cut up, saved or loaded, it has the bits of one call."""

    def __init__(
        self, program: Runnable, goal: Goal | str, **options: Unpack[TrainOptions]
    ) -> None:
        if not isinstance(program, Runnable):
            fail(f"the program is {described(program)}; it must be what compile returned.")
        if goal not in list(Goal):
            fail(f"the goal is {goal!r}; it must be 'minimize' or 'maximize'.")
        self._options, self._turn = options, threading.RLock()
        self._borrowed = program, lowered(options, FOR_TRAINING)
        self._core = program._core.trainer(goal == Goal.maximize, self._borrowed[1])

    def __reduce__(self) -> tuple[Any, ...]:
        fail("this cannot be copied or pickled. A Trainer's save and load keep a run.")

    def run(self, steps: int | None = None) -> None:
        """Takes the steps that are left, or at most so many of them."""
        with self._turn:
            left = int(self._options.get("steps") or 1000) - self.step()
            count = max(left, 0) if steps is None else whole(steps, "steps")
            with Bar(self._options, "steps", min(count, left)) as bar:
                self._core.run(count, bar)

    def step(self) -> int:
        """How many have been taken."""
        with self._turn:
            return self._core.step()

    def is_done(self) -> bool:
        """Whether all have, or `patience` has run out."""
        with self._turn:
            return self._core.is_done()

    def history(self) -> History:
        """Of all the steps so far."""
        with self._turn:
            return _history(*self._core.history())

    def logged(self, output: Output) -> Floats:
        """The value of one of the option `logged`, with a row for each step."""
        with self._turn:
            return self._core.logged(output_core(output)).reshape(
                self.step(), -1 if self.step() else 0
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a safetensors file, which C++ reads too. If that fails, an old one stays whole."""
        with self._turn:
            self._core.save(os.fsencode(path))

    def load(self, path: str | os.PathLike[str]) -> None:
        """Takes up the run that was saved or, from a file of weights alone, starts from them."""
        with self._turn:
            self._core.load(os.fsencode(path))
