"""The training workloads in PyTorch. A variant is a mode followed by options, joined by `+`.

eager    plain autograd, with fused Adam
compile  torch.compile of all but the noise and the policy's play
rowsN    regressions: value and gradient by hand, N rows at a time so that they stay in cache
columns  regressions: the rows of the data lie along the fast axis
graph    CUDA only: capture the whole step in a CUDA graph, and replay it 100 times a call
"""

import os
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

import training_data as d
from torch_peer import capture, enable_simd

Params = list[Tensor]
REPLAYS = 100


def draw(p: Params, noise: Tensor) -> tuple[Tensor, Tensor]:
    """A row for each sample, and the prior with the entropy."""
    z = p[0] + p[1].exp() * noise
    return z, p[1].sum() - z.square().sum() / (2 * len(z))


def regression(name: str, rows: int | None, p: Params, data: Params, noise: Tensor) -> Tensor:
    link = torch.exp if name == "poisson" else functional.softplus
    w, rest = draw(p, noise)
    if rows is None:
        t = w @ data[0].T
        return rest + ((t @ data[1]).sum() - link(t).sum()) / len(w)
    value, gradient, frozen = w.new_zeros(()), torch.zeros_like(w), w.detach()
    for x, y in zip(data[0].split(rows), data[1].split(rows), strict=True):
        t = frozen @ x.T
        linked = link(t)
        value += (t @ y).sum() - linked.sum()
        gradient.addmm_(y - (linked if name == "poisson" else t.sigmoid_()), x)
    return rest + (value + (gradient * (w - frozen)).sum()) / len(w)


def hierarchy(p: Params, data: Params, noise: Tensor) -> Tensor:
    group, y = data
    z, rest = draw(p, noise)
    mu, log_tau, log_sigma = z[:, -3:].T
    gaps = y - torch.addcmul(mu[:, None], log_tau.exp()[:, None], z.index_select(1, group))
    return rest - (len(y) * log_sigma + gaps.square().sum(1) * (-2 * log_sigma).exp() / 2).mean()


def autoencoder(p: Params, x: Tensor, noise: Tensor) -> Tensor:
    loc, log_scale = p[3].addmm(p[1].addmm(x, p[0]).relu_(), p[2]).chunk(2, 1)
    scale = log_scale.exp()
    t = p[7].addmm(p[5].addmm(loc + scale * noise, p[4]).relu_(), p[6])
    kl = (loc.square() + scale.square() - 1) / 2 - log_scale
    return -(functional.binary_cross_entropy_with_logits(t, x, reduction="sum") + kl.sum()) / len(x)


def logits(p: Params, s: Tensor) -> Tensor:
    return p[5].addmm(p[3].addmm(p[1].addmm(s, p[0]).tanh_(), p[2]).tanh_(), p[4])


@torch.no_grad()
def play(p: Params, push: Tensor, episodes: int) -> tuple[Tensor, Tensor]:
    """The states and the actions."""
    states, actions = [push.new_empty(episodes, d.STATE).normal_()], []
    moves = 0.1 * push
    for noise in push.new_empty(d.STEPS, episodes, len(push)).exponential_().log_():
        actions.append((logits(p, states[-1]) - noise).argmax(1))
        states.append(moves[actions[-1]].add_(states[-1], alpha=0.95))
    return torch.stack(states), torch.stack(actions)


def policy_network(p: Params, states: Tensor, actions: Tensor) -> Tensor:
    reward = -states[1:].square().mean(2)
    to_go = reward.flip(0).cumsum(0).flip(0)
    weight = (to_go - to_go.mean(1, keepdim=True)) / (actions.shape[1] - 1)
    log_probs = logits(p, states[:-1].flatten(0, 1)).log_softmax(1)
    score = weight.flatten() @ log_probs.gather(1, actions.view(-1, 1))[:, 0]
    return reward.sum(0).mean() + (score - score.detach())


def build(
    name: str, samples: int, options: list[str], device: str, rate: float
) -> tuple[Callable[[], list[Tensor]], int]:
    """A call that trains and returns the value and gradient, and the steps that it takes."""
    enable_simd()
    torch.manual_seed(0)
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    p, data = ([torch.tensor(a, device=device) for a in part] for part in d.load(name))
    if "columns" in options:
        data[0] = data[0].T.contiguous().T
    is_graph = "graph" in options
    leaves = [a.requires_grad_() for a in p]
    adam = torch.optim.Adam(leaves, rate, maximize=True, fused=True, capturable=is_graph)
    models: dict[str, Callable[..., Tensor]] = {
        f.__name__: f for f in (hierarchy, autoencoder, policy_network)
    }
    objective = models.get(name) or partial(regression, name, d.number_after("rows", options))
    if options[0] == "compile":
        objective = torch.compile(objective, dynamic=False)

    def arguments() -> tuple[Tensor | Params, Tensor]:
        if name == "policy_network":
            return play(p, data[0], samples)
        if name == "autoencoder":
            rows = torch.randint(len(data[0]), (samples,), device=device)
            return data[0][rows], torch.randn(samples, d.LATENTS, device=device)
        return data, torch.randn(samples, len(p[0]), device=device)

    def step() -> Tensor:
        adam.zero_grad()
        value = objective(p, *arguments())
        value.backward()
        adam.step()
        return value.detach()

    run, steps = (capture(step), REPLAYS if rate > 0 else 1) if is_graph else (step, 1)

    def train() -> list[Tensor]:
        value = [run() for _ in range(steps)][-1]
        return [value.cpu(), *(a.grad.cpu() for a in p if rate == 0)]

    return train, steps
