// Jumps in loops, on long paths, and beside the other estimators.
#include <boost/math/special_functions/binomial.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <map>
#include <numeric>

#include "tests/passes/jumps/exact.hpp"

namespace jump_tests {
namespace {

WITH_TERMS_ON_EVERY_SETUP(JumpsOnPaths);

/// The chance that a walk from x[0], with steps of Normal(x[1], x[2]), stays above x[3] for 20 steps.
double stays_above(const Point& x) {
  constexpr int cells = 400;
  const double width = 20 * x[2] / cells;
  const auto in_cell = [&](double from) { return below((width + from - x[1]) / x[2]) - below((from - x[1]) / x[2]); };
  std::vector<double> chance(cells, 1), by_distance;
  for (int k = -cells; k < cells; ++k) by_distance.push_back(in_cell((k - 0.5) * width));
  for (int step = 1; step < 20; ++step) {
    const std::vector<double> later = chance;
    for (int k = 0; k < cells; ++k) {
      const double far = above(((cells - k - 0.5) * width - x[1]) / x[2]);
      chance[k] = std::inner_product(later.begin(), later.end(), by_distance.begin() + cells - k, far);
    }
  }
  double sum = above((cells * width - (x[0] - x[3]) - x[1]) / x[2]);
  for (int k = 0; k < cells; ++k) sum += chance[k] * in_cell(k * width - (x[0] - x[3]));
  return sum;
}

class BarrierSpellings : public WithTerms {
 protected:
  static void expect_barrier(const Function& model, const std::string& how, mg::Place place = mg::Place::current()) {
    static std::map<Point, double> known;
    const auto exact = [](const Point& x) { return known.contains(x) ? known[x] : known[x] = stays_above(x); };
    expect_terms(model, {0.1, 0.02, 0.3, -0.5}, exact, how, {}, place);
  }
};
INSTANTIATE_TEST_SUITE_P(On, BarrierSpellings, testing::ValuesIn(support::every_setup()), support::name_of);

TEST_P(BarrierSpellings, InALoopAreOneThresholdOnALine) {
  const Function lowest_price = [](const Vector& x) {
    const auto [price, lowest] = mg::fold(20, std::tuple{exp(x[0]), Real(1e9)}, [&](Int, auto state) {
      const Real next = std::get<0>(state) * exp(x[1] + x[2] * mg::standard_normal());
      return std::tuple{next, min(std::get<1>(state), next)};
    });
    return one_if(lowest > exp(x[3]));
  };
  expect_barrier(lowest_price, "line through 20 normals.");
  const Function from_any_spot = [](const Vector& x) {
    const auto step = [&](Int, auto state) {
      const Real next = std::get<0>(state) * exp(x[1] + x[2] * mg::standard_normal());
      return std::tuple{next, std::get<1>(state) && next < x[0] * -exp(x[3] - x[0])};
    };
    return one_if(std::get<1>(mg::fold(20, std::tuple{-x[0], true}, step)));
  };
  expect_barrier(from_any_spot, "line through 20 normals.");
  const Function knocked_out = [](const Vector& x) {
    const auto [level, is_out] = mg::fold(20, std::tuple{x[0], false}, [&](Int, auto state) {
      const Real next = std::get<0>(state) + x[1] - x[2] * mg::standard_normal();
      return std::tuple{next, !(next > x[3]) || std::get<1>(state)};
    });
    return one_if(!is_out);
  };
  expect_barrier(knocked_out, "line through 20 normals.");
}

TEST_P(BarrierSpellings, UnrolledAndAsVectors) {
  const Function unrolled = [](const Vector& x) {
    Real price = 1;
    Bool alive = true;
    for (int i = 0; i < 20; ++i) {
      price = price * exp(normal(x[1], x[2]));
      alive = alive && x[0] * 10 * price > exp(x[3] - x[0]) * x[0] * 10;
    }
    return one_if(alive);
  };
  expect_barrier(unrolled, "line through 20 normals.");
  expect_barrier(OF(one_if(min(x[0] + cumsum(x[1] + x[2] * mg::standard_normal(20))) > x[3])),
                 "line through 20 normals.");
  expect_barrier(OF(one_if(min(exp(x[0] + cumsum(x[1] + x[2] * mg::bridged_normals(20)))) > exp(x[3]))),
                 "line through 20 normals.");
}

TEST_P(BarrierSpellings, OffTheLineReplayOneDate) {
  const Function ends_early = [](const Vector& x) {
    const auto is_out = [&](Real level) { return level < x[3]; };
    return one_if(
        !is_out(mg::fold_until(20, x[0], is_out, [&](Int, Real level) { return normal(level + x[1], x[2]); })));
  };
  expect_barrier(ends_early, "a sample replays one of");
  const Function by_products = [](const Vector& x) {
    const Vector noise = mg::standard_normal(20);
    return std::get<1>(mg::fold(20, std::tuple{x[0], Real(1)}, [&](Int i, auto state) {
      const auto [level, alive] = state;
      const Real next = level + x[1] + (x[2] + 1e-9 * sin(level)) * noise[i];
      return std::tuple{next, alive * one_if(next > x[3])};
    }));
  };
  expect_barrier(by_products, "a sample replays one of 20");
  const Function counted = [](const Vector& x) {
    const Vector path = x[0] + cumsum(x[1] + x[2] * mg::standard_normal(20));
    return one_if(mg::sum(20, [&](Int i) { return one_if(path[i] < x[3]); }) < 0.5);
  };
  expect_barrier(counted, "a sample replays one of 20");
}

TEST_P(BarrierSpellings, TheStateIsComparedBeforeEachStep) {
  const Function before = [](const Vector& x) {
    const auto step = [&](Int i, auto state) {
      const auto [level, alive] = state;
      return std::tuple{level + x[1] + x[2] * normal_quantile(mg::standard_uniform()),
                        alive && (i == 0 || level > x[3])};
    };
    return one_if(std::get<1>(mg::fold(21, std::tuple{x[0], true}, step)));
  };
  expect_barrier(before, "a sample replays one of 21");
  const Function unrolled = [](const Vector& x) {
    Real level = x[0], lowest = 9;
    for (int i = 0; i < 20; ++i)
      lowest = min(lowest, level = level + x[1] + x[2] * normal_quantile(mg::standard_uniform()));
    return one_if(lowest > x[3]);
  };
  expect_barrier(unrolled, "has a boundary term");
}

TEST_P(JumpsOnPaths, TheEndOfALoopHasItsLastDraw) {
  const Exact erlang = EXACTLY(boost::math::gamma_q(6, x[0] * x[1]));
  const auto wait = [](const Vector& x) { return mg::sample(mg::Exponential(x[1])); };
  expect_terms([&](const Vector& x) { return one_if(mg::sum(6, [&](Int) { return wait(x); }) > x[0]); }, {3, 1.8},
               erlang);
  expect_terms(
      [&](const Vector& x) {
        return one_if(mg::sum(2, [&](Int) { return mg::sum(3, [&](Int) { return wait(x); }); }) > x[0]);
      },
      {3, 1.8}, erlang);
  // It starts at the level, which does no harm.
  expect_terms(
      [&](const Vector& x) { return one_if(mg::fold(6, x[0], [&](Int, Real y) { return y + wait(x) - 0.5; }) > x[2]); },
      {1, 1.8, 1}, EXACTLY(boost::math::gamma_q(6, (3 + x[2] - x[0]) * x[1])));
  const Function spread = [](const Vector& x) {
    const auto [a, b] = mg::fold(4, std::tuple<Real, Real>(1, 1), [&](Int, auto prices) {
      const Real first = std::get<0>(prices) * exp(normal(0, 0.1));
      return std::tuple{first, std::get<1>(prices) * exp(normal(0, x[1] / 2))};
    });
    return one_if(b - a > x[0]);
  };
  expect_terms(spread, {0.1, 0.3}, [](const Point& x) {
    return mean_of([&](double z) { return above(std::log(x[0] + std::exp(0.2 * z)) / x[1]); });
  });
}

TEST_P(JumpsOnPaths, TheExitOfFoldUntil) {
  const Function arrivals = [](const Vector& x) {
    const auto is_late = [&](auto state) { return std::get<0>(state) > x[0]; };
    const auto arrive = [&](Int, auto state) {
      return std::tuple{std::get<0>(state) + mg::sample(mg::Exponential(x[1])), std::get<1>(state) + 1};
    };
    return square(std::get<1>(mg::fold_until(1000, std::tuple<Real, Real>(0, -1), is_late, arrive)));
  };
  expect_terms(arrivals, {2, 1.5}, EXACTLY(x[0] * x[1] * (1 + x[0] * x[1])));
  const Function costs_inside = [](const Vector& x) {
    mg::fold_until(
        200, false, [](Bool done) { return done; }, [&](Int, Bool) { return mg::add_cost(x[1]), normal() > x[0]; });
    return Real(0);
  };
  expect_terms(costs_inside, {0.4, 2}, EXACTLY(x[1] / above(x[0])));
  // One draw, from before the loop, decides when it ends.
  const Function hazard = [](const Vector& x) {
    const Real life = mg::sample(mg::Exponential(1));
    const auto survive = [&](Int, Real used) { return mg::add_cost(1), used + x[0]; };
    return 0 * mg::fold_until(40, 0.0, [&](Real used) { return used > life; }, survive);
  };
  expect_terms(hazard, {0.3}, EXACTLY(std::expm1(-40 * x[0]) / std::expm1(-x[0])));
}

TEST_P(JumpsOnPaths, ACompoundSumWithAnAtom) {
  const Function claims = [](const Vector& x) {
    return one_if(mg::sum(5, [&](Int) {
                    const Bool is_claim = mg::standard_uniform() < x[1];
                    return select(is_claim, mg::sample(mg::Exponential(x[2])), 0.0);
                  }) > x[0]);
  };
  const Function as_products = [](const Vector& x) {
    Real loss = 0;
    for (int i = 0; i < 5; ++i) loss += one_if(mg::standard_uniform() < x[1]) * mg::sample(mg::Exponential(x[2]));
    return one_if(loss > x[0]);
  };
  for (const Function& model : {claims, as_products})
    expect_terms(model, {1, 0.3, 1.2}, [](const Point& x) {
      double sum = 0;
      for (int n = 1; n <= 5; ++n)
        sum += boost::math::binomial_coefficient<double>(5, n) * std::pow(x[1], n) * std::pow(1 - x[1], 5 - n) *
               boost::math::gamma_q(n, x[0] * x[2]);
      return sum;
    });
}

TEST_P(JumpsOnPaths, DemandThatIsOftenNone) {
  const Function model = [](const Vector& x) {
    const auto step = [&](Int, Real stock) {
      const Real left = stock - max(normal(0.5), 0);
      return mg::add_cost(one_if(left < x[0])), select(left < x[0], x[1], left);
    };
    return 0 * mg::fold(2, x[1], step);
  };
  expect_terms(model, {1, 2}, [](const Point& x) {
    const double room = x[1] - x[0], first = above(room - 0.5);
    return first * (1 + first + below(-0.5)) +
           integral(0, room, [&](double d) { return bell(d - 0.5) * above(room - d - 0.5); });
  });
}

TEST_P(JumpsOnPaths, RowsThatShareNothingAreEachReplayedInPlace) {
  const mg::Param level("level", 0.3);
  const Pair programs = compile_pair([&] { return mg::sum(500, [&](Int) { return one_if(normal() > level); }); });
  expect_agreement(programs, {level});
  const mg::Statistic slope = programs.own.estimate({.samples = 256}).grad(level);
  EXPECT_NEAR(slope.mean, -500 * bell(0.3), 1e-3);
  EXPECT_LT(slope.std_error, 1e-3);
}

TEST_P(JumpsOnPaths, LaterDrawsAreMadeAgainOnEachSide) {
  const Function model = [](const Vector& x) {
    const Bool is_high = normal() > x[0];
    const Real count = mg::sample(mg::Poisson(select(is_high, x[1], 1)));
    return square(count) + mg::sample(mg::Gamma(select(is_high, 3.0, 1.0), x[1]));
  };
  expect_terms(model, {0.3, 2}, EXACTLY(above(x[0]) * (x[1] * (1 + x[1]) + 3 / x[1]) + below(x[0]) * (2 + 1 / x[1])));
}

TEST_P(JumpsOnPaths, BesideEnumerationAndAScoredJump) {
  const Function enumerated = [](const Vector& x) {
    return one_if(mg::fold(2, 0.0, [&](Int, Real y) {
                    const Real shift = mg::sample(mg::Bernoulli::from_prob(x[1]), Estimator::enumerate);
                    return one_if(y + shift + mg::sample(mg::Logistic(0, 1)) > x[0]);
                  }) > 0.5);
  };
  expect_terms(enumerated, {0.4, 0.3}, [](const Point& x) {
    const auto next = [&](double y) {
      return x[1] / (1 + std::exp(x[0] - y - 1)) + (1 - x[1]) / (1 + std::exp(x[0] - y));
    };
    return next(0) * next(1) + (1 - next(0)) * next(0);
  });
  const Function mixed = [](const Vector& x) {
    const Real z = normal(x[1]);
    return one_if(z + sin(z) > 0) * (1 + one_if(z > x[0]));
  };
  expect_terms(mixed, {0.5, 0.2}, EXACTLY(above(-x[1]) + above(x[0] - x[1])), "is left to the score function");
}

TEST_P(JumpsOnPaths, AControlHasItsOwnTerm) {
  const Function model = [](const Vector& x) {
    const Real z = normal();
    mg::add_control(one_if(z > x[0]), 0.5 * erfc(x[0] / std::sqrt(2.0)));
    return select(z > x[0], exp(z), 0.0);
  };
  expect_terms(model, {0.3}, EXACTLY(std::exp(0.5) * above(x[0] - 1)));
}

TEST_P(JumpsOnPaths, AVolatilityThatReachesZeroNeedsTheWholeLine) {
  const Function model = [](const Vector& x) {
    const auto step = [&](Int, auto state) {
      const auto [level, vol] = state;
      const Real next_vol = max(normal(), 0);
      return std::tuple{level + 0.5 + vol * mg::standard_normal(), next_vol};
    };
    return one_if(std::get<0>(mg::fold(2, std::tuple{Real(0), x[1]}, step)) - 1 > x[0]);
  };
  expect_terms(
      model, {0.4, 0.8},
      [](const Point& x) {
        return above(x[0] / x[1]) / 2 +
               integral(0, 9, [&](double v) { return bell(v) * above(x[0] / std::hypot(x[1], v)); });
      },
      "line through 2 normals");
}

}  // namespace
}  // namespace jump_tests
