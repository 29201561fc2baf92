import math

import montegrad as mg
import montegrad.torch
import numpy as np
import pytest
import torch

from support import assert_right, run_python

loc, level = mg.Param("loc", [0.0, 0.0]), mg.Data("level", 0.0)


def exceeds():
    return mg.select(mg.sum(mg.sample(mg.DiagonalNormal(loc * [1, 2], 1))) > level, 1, 0)


@pytest.fixture
def place(device):
    return "cuda" if device == "gpu" else "cpu"


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_the_gradient_crosses_a_jump_and_the_chain_rule(device, place, dtype):
    x = torch.tensor([0.25, 0.25], dtype=dtype, device=place, requires_grad=True)
    program = mg.compile(exceeds, device=device)
    value = montegrad.torch.expectation(program, {loc: 2 * x, level: 1.5}, samples=1 << 22, seed=1)
    (3 * value).backward()
    assert value.device == x.device
    assert value.item() == pytest.approx(0.5, abs=0.004)
    np.testing.assert_allclose(
        x.grad.cpu().double(), np.array([6, 12]) / math.sqrt(4 * math.pi), 0.015
    )
    assert (loc.get().tolist(), level.get()) == ([0, 0], 0)


def test_the_noise_is_fresh_and_follows_torchs_seed():
    program = mg.compile(exceeds)
    values = []
    for _ in range(2):
        torch.manual_seed(1)
        values.append(
            [montegrad.torch.expectation(program, {loc: torch.zeros(2)}).item() for _ in range(2)]
        )
    assert values[0] == values[1]
    assert values[0][0] != values[0][1]


def test_what_would_be_silently_zero_is_refused():
    program, x = mg.compile(exceeds), torch.zeros(2, requires_grad=True)
    with pytest.raises(mg.Error, match="level, which is Data"):
        montegrad.torch.expectation(program, {level: x[0]})
    with pytest.raises(mg.Error, match="first derivative alone"):
        torch.autograd.functional.hessian(
            lambda v: montegrad.torch.expectation(program, {loc: v}), x
        )
    with pytest.raises(mg.Error, match=r"test_torch.py.*loc was given shape \(1,\)"):
        montegrad.torch.expectation(program, {loc: x[:1]})


def test_an_estimates_warning_is_not_lost():
    program = mg.compile(lambda: mg.warn_unless(loc[0] > 1, "too small") or mg.sum(loc))
    with pytest.warns(mg.EstimateWarning, match="too small"):
        montegrad.torch.expectation(program, {loc: torch.zeros(2)})


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.int8, torch.float16, torch.bfloat16, torch.float64]
)
def test_a_tensor_is_data(place, dtype):
    rows = torch.tensor([[1, 0, 1], [0, 0, 1]], dtype=dtype, device=place)
    assert (
        mg.Data("x", rows.T.requires_grad_(rows.is_floating_point())).get().tolist()
        == rows.T.tolist()
    )


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("has_draw_gradients", [False, True])
def test_a_module_is_an_outside_cost(device, place, has_draw_gradients, precision):
    module = torch.nn.Linear(2, 1, device=place, dtype=getattr(torch, precision))
    module.load_state_dict({"weight": torch.tensor([[2.0, -3.0]]), "bias": torch.tensor([1.0])})
    addresses = set()
    module.register_forward_pre_hook(lambda _, draws: addresses.add(draws[0].data_ptr()))
    program = mg.compile_external(
        lambda: mg.DiagonalNormal(loc, 1),
        has_draw_gradients=has_draw_gradients,
        device=device,
        precision=precision,
    )
    e = montegrad.torch.outside_cost(program, module, chunk=1 << 14)(samples=300_001)
    assert_right(e.value(), 1)
    assert_right(e.grad(loc), np.array([2, -3]))
    assert len(addresses) == 1
    assert module.weight.grad is None


@pytest.mark.parametrize("imports", ["torch, montegrad as mg", "montegrad as mg, torch"])
def test_it_takes_turns_with_torchs_threads(imports):
    source = f"""
        import os, {imports}
        p = mg.compile(lambda: mg.standard_normal() ** 2, device="cpu")
        def both():
            assert torch.ones(1 << 22).sum() == 1 << 22
            return p.estimate(samples=1 << 22, threads=2).value()
        assert len({{both() for _ in range(20)}}) == 1
        if os.fork() == 0:
            os._exit(p.estimate(samples=1 << 22, threads=2).samples() != 1 << 22)
        print(os.wait()[1])
    """
    assert run_python(source).stdout == "0\n"


def test_a_tensors_gradient_flows_or_is_refused():
    a = torch.tensor(1.0, requires_grad=True)
    program = mg.compile(lambda: mg.sum(loc * torch.tensor([1, 2])) + level)
    value = montegrad.torch.expectation(program, {loc: [a, 2 * a], level: np.float64(1)})
    assert (value.dtype, torch.autograd.grad(value, a)[0].item()) == (torch.float32, 5)
    with pytest.raises(mg.Error, match="wants a gradient"):
        mg.compile(lambda: a * level)
    with pytest.raises(mg.Error, match=r"Write mg\.exp"):
        mg.compile(lambda: torch.exp(level))
