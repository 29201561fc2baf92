"""A PyTorch network learns how much to stock for any demand, through a penalty that jumps.

Running out costs a fixed sum, so the simulation's own derivative misses the very reason to stock.
"""

import montegrad as mg
import montegrad.torch
import torch

SHOPS, HOLDING, PENALTY, SPREAD = 8, 1.0, 5.0, 0.25
stock = mg.Param("stock", torch.ones(SHOPS))
usual_demand = mg.Data("usual_demand", torch.ones(SHOPS))


@mg.compile
def cost() -> mg.Real:
    def of_shop(i: mg.Int) -> mg.Real:
        demand = mg.sample(mg.Normal(usual_demand[i], SPREAD))
        return HOLDING * stock[i] + mg.select(demand > stock[i], PENALTY, 0)

    return mg.sum(SHOPS, of_shop) / SHOPS


torch.manual_seed(0)
margin = torch.nn.Sequential(torch.nn.Linear(1, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1))


def policy(demand: torch.Tensor) -> torch.Tensor:
    return demand + margin(demand[:, None] - 2)[:, 0]


optimizer = torch.optim.Adam(margin.parameters(), 0.01)
for _ in range(300):
    demands = 1 + 2 * torch.rand(SHOPS)
    inputs = {stock: policy(demands), usual_demand: demands}
    loss = montegrad.torch.expectation(cost, inputs, samples=1024)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

demands = torch.linspace(1, 3, 5)
stocks = policy(demands).detach()
for usual, chosen in zip(demands, stocks, strict=True):
    print(f"For a usual demand of {usual:.1f} it stocks {chosen:.2f}.")
