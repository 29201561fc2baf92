"""Gradients of costs that your own code computes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Unpack

import numpy as np
import numpy.typing as npt

from . import _core
from ._arrays import floats
from ._errors import Shared, fail, function, instance, listed, unsigned, whole
from ._estimate import DrawReport, Estimate, reports_of
from ._handles import Handle, lower, real_or_vector, shape_of
from ._inputs import Param, cores_of
from ._options import CompileOptions, RunOptions, lowered
from ._progress import Bar
from ._sampling import sample
from ._values import wrap


class Chunk(NamedTuple):
    """The rows of the buffers that are in use."""

    first_sample: int
    samples: int


class ExternalBuffers(NamedTuple):
    """Your arrays or tensors, with a row for each sample of a chunk. They are used in place.

    The library fills `draws`, and you fill the others. On a GPU, `cuda_stream` is the address of
    the stream that both sides use.
    """

    draws: Any
    costs: Any
    draw_gradients: Any = None
    direct_gradients: Any = None
    cuda_stream: int = 0


class _Drawn:
    """A model that returns a distribution or its own draws, and the shape that it returned."""

    def __init__(self, model: Callable[[], Any]) -> None:
        self._model = function(model, "the model")
        self.shape: tuple[int, ...] = ()
        self.is_whole = False

    def __call__(self) -> Handle:
        result = self._model()
        h = lower(sample(result) if hasattr(result, "log_prob") else result, "the model's result")
        self.shape, self.is_whole = shape_of(h), isinstance(h, _core.Int)
        flat = real_or_vector(wrap(h), "the model's result")
        return flat if self.shape else _core.pack([flat])


class ExternalProgram(Shared):
    """A model whose cost is computed elsewhere. `compile_external` makes it."""

    def __init__(
        self,
        model: Callable[[], Any],
        has_draw_gradients: bool,
        direct_params: list[Param[Any]],
        options: CompileOptions,
    ) -> None:
        drawn, direct = _Drawn(model), cores_of(direct_params, "direct_params")
        self._core = _core.compile_external(drawn, lowered(options), has_draw_gradients, direct)
        self._dtype = str(options.get("precision") or "float32")
        self._is_on_gpu = options.get("device") == "gpu"
        self._gpu_index = options.get("gpu_index")
        self._direct_params, self._draws_ints = direct_params, drawn.is_whole
        direct_size = sum(param.size() for param in direct_params)
        self._row_shapes = (
            drawn.shape,
            (),
            drawn.shape if has_draw_gradients else None,
            (direct_size,) if direct_size else None,
        )

    def draw_size(self) -> int:
        """The number of elements in one draw."""
        return self._core.draw_size()

    def draws(self) -> list[DrawReport]:
        """Each draw with its estimator and the reason."""
        return reports_of(self._core)

    def _buffers(self, rows: int, make: Callable[[tuple[int, ...]], Any]) -> ExternalBuffers:
        rows = whole(rows, "chunk", 32)
        made: list[Any] = [None if row is None else make((rows, *row)) for row in self._row_shapes]
        return ExternalBuffers(*made)

    def estimate(
        self,
        cost: Callable[[npt.NDArray[Any]], Any],
        *,
        chunk: int = 4096,
        **run: Unpack[RunOptions],
    ) -> Estimate:
        """Calls `cost` with an array of up to `chunk` draws, one to a row.

        It returns their costs. If the program takes gradients it returns a tuple: the costs, the
        gradients in the draws, and then those in `direct_params`, side by side in each row.
        """
        function(cost, "the cost")
        buffers = self._buffers(chunk, lambda shape: np.empty(shape, self._dtype))
        filled = {
            name: array
            for name, array in zip(buffers._fields[1:4], buffers[1:4], strict=True)
            if array is not None
        }

        def evaluate(used: Chunk) -> None:
            result = cost(
                buffers.draws[: used.samples].astype(int if self._draws_ints else self._dtype)
            )
            parts = result if isinstance(result, tuple) else (result,)
            if len(parts) != len(filled):
                fail(f"the cost returned {len(parts)} arrays; it must return {', '.join(filled)}.")
            for (name, array), part in zip(filled.items(), parts, strict=True):
                given, rows = floats(part, name), array[: used.samples]
                if given.squeeze().shape != rows.squeeze().shape:
                    fail(f"{name} has shape {given.shape}; it must have {rows.shape}.")
                rows[...] = given.reshape(rows.shape)

        return self.estimate_in(buffers, evaluate, **run)

    def estimate_in(
        self,
        buffers: ExternalBuffers,
        evaluate: Callable[[Chunk], object],
        **run: Unpack[RunOptions],
    ) -> Estimate:
        """For each chunk: fills the draws, calls `evaluate`, and reads the other buffers."""
        function(evaluate, "evaluate")
        with Bar(run, "samples", run.get("samples")) as bar:
            return Estimate(
                getattr(self._core, f"estimate_{self._dtype}")(
                    instance(buffers, ExternalBuffers, "buffers")._asdict(),
                    self._is_on_gpu,
                    unsigned(buffers.cuda_stream, "cuda_stream"),
                    lambda first, count: evaluate(Chunk(first, count)),
                    lowered(run),
                    bar,
                )
            )


def compile_external(
    model: Callable[[], Any],
    *,
    has_draw_gradients: bool = False,
    direct_params: Iterable[Param[Any]] = (),
    **options: Unpack[CompileOptions],
) -> ExternalProgram:
    """`model` returns a distribution, or values that it has drawn. Your code gives their cost.

    With `has_draw_gradients` you also give its derivative in each draw, and it must not jump.
    Otherwise the draws are scored. `direct_params` are parameters that your cost reads itself.
    """
    direct = listed(direct_params, Param, "direct_params")
    return ExternalProgram(model, bool(has_draw_gradients), direct, options)


def simulate(model: Callable[[], Any], samples: int, seed: int = 0) -> npt.NDArray[Any]:
    """What `model` returns in each sample, one to a row. It runs on the CPU, in float64."""
    drawn = _Drawn(model)
    rows = _core.simulate(drawn, unsigned(samples, "samples"), unsigned(seed, "seed"))
    return rows.reshape(-1, *drawn.shape)[: int(samples)].astype(
        int if drawn.is_whole else float, copy=False
    )
