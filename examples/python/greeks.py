"""The Greeks of a barrier option, whose payoff jumps, and the gamma of a plain call."""

import math

import montegrad as mg

spot, vol, barrier = mg.Param("spot", 100.0), mg.Param("vol", 0.2), mg.Param("barrier", 90.0)
RATE, STRIKE, DATES = 0.05, 100, 12


def next_price(price: mg.Real, years: float) -> mg.Real:
    log_return = mg.Normal((RATE - vol**2 / 2) * years, vol * math.sqrt(years))
    return price * mg.exp(mg.sample(log_return))


def payoff(price: mg.Real) -> mg.Real:
    return math.exp(-RATE) * mg.max(price - STRIKE, 0)


@mg.compile
def down_and_out() -> mg.Real:
    def month(_: mg.Int, state: tuple[mg.Real, mg.Bool]) -> tuple[mg.Real, mg.Bool]:
        price = next_price(state[0], 1 / DATES)
        return price, state[1] & (price > barrier)

    price, is_alive = mg.fold(DATES, (spot, True), month)
    return mg.select(is_alive, payoff(price), 0)


@mg.compile(hessian=[spot])
def call() -> mg.Real:
    return payoff(next_price(mg.Real(spot), 1))


greeks = down_and_out.estimate(samples=1 << 20)
gamma = call.estimate(samples=1 << 20).hessian(spot, spot)
print(greeks)
print(f"\nThe gamma of the call without a barrier is {gamma}.")
