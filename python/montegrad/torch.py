"""montegrad inside PyTorch, and PyTorch inside montegrad."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, Unpack

import torch

from ._errors import described, fail, function, instance
from ._estimate import Estimate
from ._expectation import inputs_of, refuse_gradient, value_and_gradients
from ._external import Chunk, ExternalProgram
from ._inputs import Param
from ._options import RunOptions
from ._program import Runnable

__all__ = ["expectation", "outside_cost"]


class _Expectation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, evaluate: Any, *tensors: torch.Tensor) -> torch.Tensor:
        value, gradients = evaluate(tensors)
        ctx.gradients = [
            torch.from_numpy(gradient).to(tensor) if tensor.requires_grad else None
            for gradient, tensor in zip(gradients, tensors, strict=True)
        ]
        floating = [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
        dtype = functools.reduce(torch.promote_types, floating or [torch.get_default_dtype()])
        return torch.tensor(value, dtype=dtype, device=tensors[0].device if tensors else None)

    @staticmethod
    def backward(ctx: Any, weight: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            fail(
                "expectation has a first derivative alone, so create_graph would lose its second. "
                "Compile with the option hessian, and read Estimate.hessian."
            )
        return None, *(None if g is None else weight.to(g) * g for g in ctx.gradients)


def expectation(
    program: Runnable, inputs: Mapping[Any, Any], **options: Unpack[RunOptions]
) -> torch.Tensor:
    """The program's objective, as a differentiable function of the tensors in `inputs`.

    That maps each `Param` or `Data` to its value for this call. Without a `seed`, each call takes
    a fresh one from PyTorch's generator. An estimate's warnings become `EstimateWarning`s.
    """
    keys = inputs_of(program, inputs)
    tensors = [
        x if isinstance(x, torch.Tensor) else torch.tensor(x, dtype=torch.float64)
        for x in inputs.values()
    ]
    for key, tensor in zip(keys, tensors, strict=True):
        if tensor.requires_grad and torch.is_grad_enabled() and not isinstance(key, Param):
            refuse_gradient(key)
    if options.get("seed") is None:
        options["seed"] = int(torch.randint(2**63 - 1, ()))
    return _Expectation.apply(
        lambda values: value_and_gradients(program, zip(keys, values, strict=True), options),
        *tensors,
    )


def outside_cost(
    program: ExternalProgram, cost: Callable[[torch.Tensor], torch.Tensor], *, chunk: int = 4096
) -> Callable[..., Estimate]:
    """A function like `Program.estimate`, for a cost that is a PyTorch module or function.

    `cost` maps a batch of draws to one number each, and no row may affect another. The library
    writes the draws straight into its tensor, on the GPU if the program is there. If the program
    `has_draw_gradients`, autograd gives them. The module's own weights get no gradient.
    """
    instance(program, ExternalProgram, "the program")
    function(cost, "the cost")
    if program._direct_params:
        fail("the program has direct_params, which a module cannot read. Use estimate_in.")
    device = torch.device("cuda", program._gpu_index) if program._is_on_gpu else torch.device("cpu")
    dtype = getattr(torch, program._dtype)

    def estimate(**run: Unpack[RunOptions]) -> Estimate:
        buffers = program._buffers(
            chunk, lambda shape: torch.empty(shape, dtype=dtype, device=device)
        )
        if program._is_on_gpu:
            buffers = buffers._replace(cuda_stream=torch.cuda.current_stream(device).cuda_stream)
        is_pathwise = buffers.draw_gradients is not None

        def evaluate(used: Chunk) -> None:
            draws = buffers.draws[: used.samples].requires_grad_(is_pathwise)
            with torch.set_grad_enabled(is_pathwise):
                costs = cost(draws)
            _require_one_each(costs, used.samples)
            buffers.costs[: used.samples] = costs.detach().reshape(-1)
            if is_pathwise:
                if not costs.requires_grad:
                    fail(
                        "the cost has no gradient in the draws. Compile without has_draw_gradients."
                    )
                (slopes,) = torch.autograd.grad(costs, draws, torch.ones_like(costs))
                buffers.draw_gradients[: used.samples] = slopes

        return program.estimate_in(buffers, evaluate, **run)

    return estimate


def _require_one_each(costs: object, rows: int) -> None:
    if not isinstance(costs, torch.Tensor):
        fail(f"the cost's result is {described(costs)}; it must be a tensor.")
    if tuple(costs.shape) not in ((rows,), (rows, 1)):
        fail(f"the cost returned shape {tuple(costs.shape)}; it must be ({rows},), one a draw.")
