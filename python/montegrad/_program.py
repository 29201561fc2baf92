"""Compiling a model, and running it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Unpack, cast, overload

from . import _core
from ._display import axes_or_new, html_table
from ._errors import Shared, function, instance, whole
from ._estimate import DrawReport, Estimate, reports_of
from ._handles import real
from ._options import Baseline, CompileOptions, Device, RunOptions, Target, lowered
from ._progress import Bar
from ._values import Scalar

Model = Callable[[], "Scalar | None"]


class TargetResult(NamedTuple):
    """`met` is False if the budget ran out, or the run was stopped."""

    estimate: Estimate
    met: bool


class Share:
    """The totals of some of one run's samples. It can be pickled."""

    def __init__(self, core: Any) -> None:
        self._core = core

    def samples(self) -> int:
        """How many it covers."""
        return self._core.samples()

    def __getstate__(self) -> bytes:
        return self._core.encode()

    def __setstate__(self, state: bytes) -> None:
        self._core = _core.Share.decode(state)


class Runnable(Shared):
    """A program of one process, or of many."""

    _instead_of_pickling = "Send the function that makes it, and compile it there."

    def __init__(self, core: Any) -> None:
        self._core = core

    def estimate(self, **options: Unpack[RunOptions]) -> Estimate:
        """Reads the inputs' current values, and estimates the objective and its gradient.

        `samples` is 65,536 and `seed` 0 by default; the same two give the same bits. `threads` is
        every core. `keep_batches` allows `Estimate.minus`.
        """
        with Bar(options, "samples", options.get("samples")) as bar:
            return Estimate(self._core.estimate(lowered(options), bar))


class Program(Runnable):
    """A compiled model. Several threads may use it, and their runs take turns."""

    def estimate_until(self, **target: Unpack[Target]) -> TargetResult:
        """Doubles the samples until each error is at most `std_error`, or `relative_error`."""
        with Bar(target, "samples") as bar:
            core, met = self._core.estimate_until(lowered(target), bar)
        return TargetResult(Estimate(core), met)

    def estimate_share(self, index: int, count: int, **options: Unpack[RunOptions]) -> Share:
        """Runs part `index`, from 0, of a run cut into `count` parts."""
        part = whole(index, "index"), whole(count, "count")
        with Bar(options, "samples") as bar:
            return Share(self._core.estimate_share(*part, lowered(options), bar))

    def merge(self, shares: Iterable[Share]) -> Estimate:
        """The bits that `estimate` would give. One share at least must be from this process."""
        return Estimate(self._core.merge([instance(s, Share, "a share")._core for s in shares]))

    def draws(self) -> list[DrawReport]:
        """Each draw with its estimator and the reason."""
        return reports_of(self._core)

    def explain(self) -> str:
        """The same as text, with the device and anything else that the library decided."""
        return self._core.explain()

    def source(self) -> str:
        """The CUDA source of the model's kernel, for reading. It needs no GPU."""
        return self._core.source()

    def device(self) -> Device:
        """If `automatic` took a GPU, small runs still go to the CPU."""
        return Device(self._core.device())

    def __repr__(self) -> str:
        return f"<Program on {self.device()}, with {len(self.draws())} draws>"


def as_costs(model: Model) -> Callable[[], None]:
    def traced() -> None:
        if (cost := function(model, "the model")()) is not None:
            _core.add_cost(real(cost, "the model's result"))

    return traced


@overload
def compile(model: Model, **options: Unpack[CompileOptions]) -> Program: ...
@overload
def compile(**options: Unpack[CompileOptions]) -> Callable[[Model], Program]: ...
def compile(model: Any = ..., **options: Unpack[CompileOptions]) -> Any:
    """Calls `model` to trace it. It returns its cost, or nothing if it uses `add_cost` or outputs.

    As a decorator it may take options too: `@mg.compile(precision="float64")`. `CompileOptions`
    lists them. It raises `Error` if no unbiased estimator covers the model.
    """
    if model is ...:
        return lambda later: compile(later, **options)
    return Program(_core.compile(as_costs(model), lowered(options)))


def gpu_available() -> bool:
    """Whether `device="gpu"` can be used. If not, `compile` for it raises the reason."""
    return _core.gpu_available()


class Trial(NamedTuple):
    """One setting of a comparison. `compile(model, **trial.options)` gives its program."""

    settings: str
    options: CompileOptions
    variance: float
    seconds_per_sample: float

    def cost(self) -> float:
        """The time to reach a squared error of 1. Lower is better."""
        return self.variance * self.seconds_per_sample


@dataclass(frozen=True)
class Comparison:
    """The trials, best first, and the settings that do not apply, each with the reason."""

    trials: list[Trial]
    refusals: list[str]
    _text: str = field(compare=False)

    def plot(self, ax: Any = None) -> Any:
        """Draws each trial's cost with Matplotlib, and returns the axes."""
        ax = axes_or_new(ax)
        labels = [trial.settings.replace("$", r"\$") for trial in self.trials]
        ax.barh(range(len(labels)), [trial.cost() for trial in self.trials], tick_label=labels)
        ax.set(xscale="log", xlabel="variance × seconds a sample")  # noqa: RUF001
        ax.invert_yaxis()
        return ax

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_html_(self) -> str:
        rows = (
            [
                t.settings,
                *(f"{x:.3g}" for x in (t.variance, 1e9 * t.seconds_per_sample, 1e9 * t.cost())),
            ]
            for t in self.trials
        )
        notes = (f"not tried, {refusal}" for refusal in self.refusals)
        return html_table(["variance", "ns/sample", "product"], rows, notes)


class CompareOptions(CompileOptions, RunOptions, total=False):
    pass


def compare(model: Model, **options: Unpack[CompareOptions]) -> Comparison:
    """Times the model under each estimator, baseline and sampling that applies to it.

    It takes the keywords of `compile` and of `estimate`.
    """
    of_run = {name: value for name, value in options.items() if name in RunOptions.__annotations__}
    shared = {name: value for name, value in options.items() if name not in of_run}
    with Bar(options, "samples") as bar:
        rows, refusals, text = _core.compare(as_costs(model), lowered(shared), lowered(of_run), bar)
    trials = [
        Trial(
            name,
            cast(CompileOptions, shared | own | {"baseline": Baseline(own["baseline"])}),
            *rest,
        )
        for name, own, *rest in rows
    ]
    return Comparison(trials, refusals, text)
