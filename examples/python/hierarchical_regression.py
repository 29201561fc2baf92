"""Sales against price in 12 shops, each with its own level, from a pandas frame of made-up data."""

import montegrad as mg
import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
frame = pd.DataFrame({"shop": pd.Categorical(rng.choice(list("ABCDEFGHIJKL"), 600))})
frame["log_price"] = rng.normal(0, 0.5, len(frame))
levels = rng.normal(3, 0.6, len(frame.shop.cat.categories))
frame["log_sales"] = rng.normal(levels[frame.shop.cat.codes] - 1.2 * frame.log_price, 0.3)

shop = mg.Data("shop", frame.shop.cat.codes)
log_price, log_sales = mg.Data("log_price", frame.log_price), mg.Data("log_sales", frame.log_sales)


def sales(m: mg.vi.Model) -> None:
    typical = m.latent("typical", mg.Normal(0, 10))
    spread = m.latent("spread", mg.HalfNormal(2))
    level = m.latent("level", mg.Normal(typical, spread), len(levels))
    elasticity = m.latent("elasticity", mg.Normal(0, 5))
    noise = m.latent("noise", mg.HalfNormal(1))
    m.observe(mg.DiagonalNormal(level[shop] + elasticity * log_price, noise), log_sales)
    m.predict("new_shop", mg.Normal(typical, spread))


fit = mg.vi.fit(sales)
print(fit)
print(pd.DataFrame({"true": levels, "fitted": fit.mean("level")}, frame.shop.cat.categories))
