"""The result of a run."""

from __future__ import annotations

from typing import Any, NamedTuple, overload

from . import _core
from ._arrays import Floats
from ._display import as_notes, html_table, with_error
from ._errors import Shared, fail, instance, whole
from ._inputs import Param, core_of
from ._options import Device, Estimator
from ._outputs import Output
from ._statistics import Statistic, Statistics, shaped


class DrawReport(NamedTuple):
    """How one `sample` in the model's source is differentiated, and why."""

    distribution: str
    place: str
    estimator: Estimator
    reason: str

    def __str__(self) -> str:
        return f"{self.distribution} at {self.place}: {self.estimator} ({self.reason})"


def reports_of(core: Any) -> list[DrawReport]:
    return [DrawReport(name, place, Estimator(how), why) for name, place, how, why in core.draws()]


def output_core(output: Output) -> Any:
    return instance(output, Output, "the output")._core


class Estimate(Shared):
    """The result of a run. It never changes, and prints as a table."""

    __slots__ = ("_core",)

    def __init__(self, core: Any) -> None:
        self._core = core

    def value(self) -> Statistic:
        """The expectation of the objective."""
        return Statistic(*self._core.value())

    @overload
    def grad(self, param: Param[float]) -> Statistic: ...
    @overload
    def grad(self, param: Param[Floats]) -> Statistics: ...
    def grad(self, param: Param[Any]) -> Any:
        """Its derivative, in the parameter's shape."""
        core = core_of(param)
        if param.shape:
            return shaped(self._core.grad(core), param.shape)
        return Statistic(*self._core.scalar_grad(core))

    def hessian(self, rows: Param[Any], columns: Param[Any]) -> Any:
        """Its second derivatives, in parameters that the option `hessian` named."""
        return shaped(
            self._core.hessian(core_of(rows), core_of(columns)), rows.shape + columns.shape
        )

    def hessian_product(self, param: Param[Any]) -> Any:
        """This parameter's part of the Hessian times the option `hessian_along`."""
        return shaped(self._core.hessian_product(core_of(param)), param.shape)

    def output(self, output: Output, element: int | None = None) -> Estimate:
        """The estimate of an output, or of one element of it, with its own derivatives."""
        chosen = [] if element is None else [self._element(output, element)]
        return Estimate(self._core.output(output_core(output), *chosen))

    def _element(self, output: Output, element: int) -> int:
        k, size = whole(element, "the element"), self.output_size(output)
        return k + size if -size <= k < 0 else k

    def output_size(self, output: Output) -> int:
        """How many elements the model recorded."""
        return self._core.output_size(output_core(output))

    def covariance(self, output: Output, element: int, other_element: int) -> float:
        """Of the errors of two elements' values."""
        pair = (self._element(output, k) for k in (element, other_element))
        return self._core.covariance(output_core(output), *pair)

    def covariance_with(self, other: Estimate) -> float:
        """The same for two estimates of one program and sample count, with `keep_batches`."""
        return self._core.covariance_with(estimate_core(other))

    def minus(self, other: Estimate) -> Estimate:
        """The difference of two such estimates, with paired errors."""
        return Estimate(self._core.minus(estimate_core(other)))

    def bias(self) -> float:
        """The value's bias of order 1 / samples. It is 0 unless it comes from `across`."""
        return self._core.bias()

    def warnings(self) -> list[str]:
        """What makes this estimate doubtful. An ordinary run has none."""
        return self._core.warnings()

    def samples(self) -> int:
        """How many it covers."""
        return self._core.samples()

    def device(self) -> Device:
        """Where it ran."""
        return Device(self._core.device())

    def device_name(self) -> str:
        """For example "cpu (AVX2)"."""
        return self._core.device_name()

    def __repr__(self) -> str:
        return self._core.text().rstrip()

    def _repr_html_(self) -> str:
        notes = [f"{self.samples()} samples on {self.device_name()}"]
        notes += [*map(str, reports_of(self._core)[:16]), *as_notes(self.warnings())]
        rows = (with_error(*row) for row in self._core.table())
        return html_table(["mean", "std error"], rows, notes)

    def __reduce__(self) -> tuple[Any, ...]:
        return _EstimateElsewhere, (_Answers(self._core),)


class _Answers:
    """What a pickled estimate keeps."""

    def __init__(self, core: Any) -> None:
        members = ["bias", "warnings", "samples", "device", "device_name", "draws", "table", "text"]
        self.kept = {name: getattr(core, name)() for name in [*members, "gradients", "has_value"]}
        if core.has_value():
            self.kept["value"] = core.value()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "kept":
            raise AttributeError(name)
        if name not in self.kept:
            fail(
                f"{name} was asked of a pickled Estimate, which keeps its value, gradients and "
                "warnings alone. Take it in the process that made the estimate."
            )
        return lambda: self.kept[name]


class _EstimateElsewhere(Estimate):
    """Parameters have no identity across processes, so it knows them by name and shape."""

    def grad(self, param: Param[Any]) -> Any:
        key = instance(param, Param, "the parameter").name(), param.shape
        found = [fields for other, fields in self._core.gradients() if other == key]
        if len(found) != 1:
            fail(f"this pickled Estimate has {len(found)} gradients named {key[0]}, of that shape.")
        return shaped(found[0], param.shape)


def estimate_core(estimate: object, name: str = "the estimate") -> Any:
    core = instance(estimate, Estimate, name)._core
    if not isinstance(core, _core.Estimate):
        fail(f"{name} was pickled, which cut it off from its parameters. Use its grad instead.")
    return core
