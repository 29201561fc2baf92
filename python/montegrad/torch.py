"""montegrad inside PyTorch, and PyTorch inside montegrad."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, Unpack

import torch

from ._arrays import Floats
from ._errors import described, fail, function, instance
from ._estimate import Estimate
from ._expectation import inputs_of, refuse_second_derivative, require_params, value_and_gradients
from ._external import Chunk, ExternalProgram
from ._options import RunOptions
from ._program import Runnable

__all__ = ["expectation", "outside_cost"]


class _WithGradients(torch.autograd.Function):
    """Gives the value these gradients in these tensors."""

    @staticmethod
    def forward(ctx: Any, value: torch.Tensor, gradients: list[Floats], *tensors: Any) -> Any:
        ctx.gradients = [torch.from_numpy(g).to(x) for g, x in zip(gradients, tensors, strict=True)]
        return value.clone()

    @staticmethod
    def backward(ctx: Any, weight: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            refuse_second_derivative()
        return None, None, *(weight.to(g) * g for g in ctx.gradients)


def _stacked(x: Any) -> Any:
    """A list that holds tensors becomes one, so that their gradients flow."""
    if not isinstance(x, list | tuple):
        return x
    parts = list(map(_stacked, x))
    like = next((part for part in parts if isinstance(part, torch.Tensor)), None)
    return (
        x if like is None else torch.stack([torch.as_tensor(p, device=like.device) for p in parts])
    )


def expectation(
    program: Runnable, inputs: Mapping[Any, Any], **options: Unpack[RunOptions]
) -> torch.Tensor:
    """The program's objective, as a differentiable function of the tensors in `inputs`.

    That maps each `Param` or `Data` to its value for this call. Without a `seed`, each call takes
    a fresh one from PyTorch's generator. An estimate's warnings become `EstimateWarning`s.
    """
    given = {key: _stacked(inputs[key]) for key in inputs_of(program, inputs)}
    tensors = {key: x for key, x in given.items() if isinstance(x, torch.Tensor)}
    wanted = {key: x for key, x in tensors.items() if x.requires_grad and torch.is_grad_enabled()}
    require_params(wanted)
    if options.get("seed") is None:
        options["seed"] = int(torch.randint(2**63 - 1, ()))
    mean, gradients = value_and_gradients(program, given.items(), wanted, options)
    floating = [x.dtype for x in tensors.values() if x.is_floating_point()]
    dtype = functools.reduce(torch.promote_types, floating or [torch.get_default_dtype()])
    value = torch.tensor(mean, dtype=dtype, device=next((x.device for x in tensors.values()), None))
    return _WithGradients.apply(value, gradients, *wanted.values())


def outside_cost(
    program: ExternalProgram, cost: Callable[[torch.Tensor], torch.Tensor], *, chunk: int = 4096
) -> Callable[..., Estimate]:
    """A function like `Program.estimate`, for a cost that is a PyTorch module or function.

    `cost` maps a batch of draws to one number each, and no row may affect another. It must not
    change them, since the library writes them straight into its tensor, on the GPU if the program
    is there. If that `has_draw_gradients`, autograd gives them. The module's weights get none.
    """
    instance(program, ExternalProgram, "the program")
    function(cost, "the cost")
    if program._direct_params:
        fail("the program has direct_params, which a module cannot read. Use estimate_in.")
    index = "" if program._gpu_index is None else f":{program._gpu_index}"
    device = torch.device(f"cuda{index}" if program._is_on_gpu else "cpu")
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
                costs = cost(draws.long() if program._draws_ints else draws)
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
