"""test_sharing.py runs this on each rank."""

import montegrad as mg
import pytest
from mpi4py import MPI

world = MPI.COMM_WORLD
mu = mg.Param("mu", 0.5)


def model():
    return (mg.sample(mg.Normal(mu, 1)) - 2) ** 2


def trained(train):
    mu.set(0.5)
    train()
    return mu.get()


def bayesian(m):
    m.observe(mg.Normal(m.latent("x", mg.Normal(0, 1)), 1), [1.0, 2.0])


together, alone = mg.mpi.compile(world, model), mg.compile(model)
assert together.estimate(samples=100_000).grad(mu) == alone.estimate(samples=100_000).grad(mu)
for train in (
    lambda program: mg.minimize(program, steps=20),
    lambda program: mg.Trainer(program, "maximize", steps=20).run(),
    lambda program: mg.Solver(program, std_error=0.01).minimize(),
):
    assert trained(lambda t=train: t(together)) == trained(lambda t=train: t(alone))
assert mg.mpi.fit(world, bayesian).mean("x") == mg.vi.fit(bayesian).mean("x")

half = mg.mpi.compile(world.Split(world.rank % 2), model)
assert half.estimate(seed=world.rank % 2).value() == alone.estimate(seed=world.rank % 2).value()

with pytest.raises(mg.Error, match="seed"):
    together.estimate(seed=world.rank)
with pytest.raises(ZeroDivisionError if world.rank == 1 else mg.Error):
    mg.minimize(together, on_step=lambda step, estimate: 1 / (world.rank - 1))
assert together.estimate().value() == alone.estimate().value()
print("agrees")
