// truth/graphs.csv, greeks.csv and variances.csv.
#include "tests/support/support.hpp"
#include "tests/support/truth.hpp"

namespace {

class Graphs : public support::OnBackend {
 protected:
  using Graph = std::function<Real(const Vector& p)>;

  static void check(const std::string& name, int size, const Graph& graph, const std::vector<Estimator>& estimators) {
    mg::Param p("p", std::vector<double>(size));
    const std::vector<support::Row> rows = support::truth("graphs", name);
    for (const Estimator estimator : estimators) {
      const Pair programs = compile_pair([&] { return graph(p); }, {.estimator = estimator});
      for (const support::Row& row : rows) {
        SCOPED_TRACE(row.line);
        p.set(row.series("p", size));
        std::vector<double> exact = row.series("g", size);
        exact.insert(exact.begin(), row["value"]);
        expect_right(programs, {p}, exact);
      }
    }
  }

  static void check(const std::string& name, int size, const Graph& graph) {
    check(name, size, graph, {Estimator::automatic, Estimator::score});
  }

  static Real x_at(Int i) { return (i - 3.5) / 2; }
  static Real y_at(Int i) { return 0.5 + 1.5 * x_at(i) + sin(3.0 * i) / 4; }
};
INSTANTIATE_TEST_SUITE_P(On, Graphs, testing::ValuesIn(support::every_setup()), support::name_of);

TEST_P(Graphs, Mixture) {
  check("mixture", 6, [](const Vector& p) {
    const Int b = mg::sample(mg::Bernoulli::from_logit(p[0]));
    const Real z = mg::sample(mg::Normal(Vector{p[1], p[3]}[b], select(b == 1, p[4], p[2])));
    return square(z - p[5]) + cos(z);
  });
}

TEST_P(Graphs, PoissonLogNormal) {
  check("poisson_lognormal", 3,
        [](const Vector& p) { return square(mg::sample(mg::Poisson(mg::sample(mg::LogNormal(p[0], p[1])))) - p[2]); });
}

TEST_P(Graphs, NormalGamma) {
  check("normal_gamma", 5, [](const Vector& p) {
    const Real a = mg::sample(mg::Normal(p[0], p[1]));
    const Real s = mg::sample(mg::Gamma(p[2], p[3]));
    const Real z = mg::sample(mg::Normal(a, s));
    return square(z - p[4]) + a * z;
  });
}

TEST_P(Graphs, RandomWalk) {
  const auto walk = [](const Vector& p) {
    const Real last = mg::fold(10, 0.0, [&](Int /*t*/, Real x) {
      const Real next = x + p[2] * (2 * mg::sample(mg::Bernoulli::from_logit(p[0] - p[1] * x)) - 1);
      mg::add_cost(square(next) / 10);
      return next;
    });
    return square(last - p[3]);
  };
  check("random_walk", 4, walk, {Estimator::automatic});
}

TEST_P(Graphs, Elbo) {
  check("elbo", 5, [](const Vector& p) {
    const auto [w, log_q] = mg::sample_with_log_prob(mg::DiagonalNormal({p[0], p[2]}, {p[1], p[3]}));
    const Real likelihood = mg::sum(
        8, [&, &weights = w](Int i) { return mg::Normal(weights[0] + weights[1] * x_at(i), p[4]).log_prob(y_at(i)); });
    return likelihood + mg::DiagonalNormal({0, 0}, {1, 1}).log_prob(w) - log_q;
  });
}

TEST_P(Graphs, EmpiricalLoss) {
  const auto loss = [](const Vector& p) {
    const Int i = mg::sample(mg::UniformInt(8));
    return square(p[0] + p[1] * x_at(i) - y_at(i));
  };
  check("empirical_loss", 2, loss, {Estimator::automatic});
}

class Greeks : public support::OnBackend {
 protected:
  void check(const std::string& option, const support::Model& model, Estimator expected) {
    const Pair programs = compile_pair(model);
    EXPECT_EQ(programs.own.draws().at(0).estimator, expected);
    for (const support::Row& row : support::truth("greeks", option)) {
      SCOPED_TRACE(row.line);
      spot.set(row["spot"]);
      vol.set(row["vol"]);
      rate.set(row["rate"]);
      strike.set(row["strike"]);
      maturity.set(row["maturity"]);
      expect_right(programs, {spot, vol, rate, strike},
                   {row["price"], row["delta"], row["vega"], row["rho"], row["dK"]});
    }
  }

  mg::Normal log_return(Real time, Real from = 0) const {
    return {from + (rate - square(vol) / 2) * time, vol * sqrt(time)};
  }

  mg::Param<Real> spot{"spot", 1.0}, vol{"vol", 1.0}, rate{"rate", 1.0}, strike{"strike", 1.0};
  mg::Data<Real> maturity{"maturity", 1.0};
};
INSTANTIATE_TEST_SUITE_P(On, Greeks, testing::ValuesIn(support::every_setup()), support::name_of);

TEST_P(Greeks, Call) {
  check(
      "call", [&] { return exp(-rate * maturity) * max(spot * exp(mg::sample(log_return(maturity))) - strike, 0); },
      Estimator::pathwise);
}

TEST_P(Greeks, DigitalIsScoredAutomatically) {
  check(
      "digital",
      [&] { return exp(-rate * maturity) * select(mg::sample(log_return(maturity, log(spot / strike))) > 0, 1, 0); },
      Estimator::score);
}

TEST_P(Greeks, GeometricAsian) {
  const auto model = [&] {
    using State = std::tuple<Real, Real>;
    const auto [last, total] = mg::fold(252, State(0, 0), [&](Int /*day*/, State state) {
      const Real next = std::get<0>(state) + mg::sample(log_return(maturity / 252));
      return State(next, std::get<1>(state) + next);
    });
    return exp(-rate * maturity) * max(spot * exp(total / 252) - strike, 0);
  };
  check("geometric_asian_call", model, Estimator::pathwise);
}

ON_EVERY_BACKEND(Variances);

TEST_P(Variances, MatchTheTable) {
  mg::Param mu("mu", 0.0), sigma("sigma", 1.0);
  mg::Data k("k", 0.0), guess("guess", 0.0);
  const auto model = [&](Estimator estimator, bool with_guess) {
    return [&, estimator, with_guess] {
      const mg::DrawOptions options{.estimator = estimator,
                                    .baseline = with_guess ? std::optional<Real>(guess) : std::nullopt};
      return square(mg::sample(mg::Normal(mu, sigma), options) - k);
    };
  };
  const auto check = [&](const Pair& programs, const std::string& estimator, double inflation) {
    for (const support::Row& row : support::truth("variances", estimator)) {
      SCOPED_TRACE(row.line);
      mu.set(row["mu"]);
      sigma.set(row["sigma"]);
      k.set(row["k"]);
      for (const auto& [param, name] : {std::pair(mu, std::string("mu")), {sigma, "sigma"}}) {
        guess.set(estimator == "pathwise" ? 0 : row["baseline_" + name]);
        expect_agreement(programs, {param});
        if (!is_fast()) continue;
        const mg::Statistic variance = support::variances(programs.own, {param}, 1 << 16, 64)[1];
        EXPECT_NEAR(variance.mean, row["var_" + name] * (1 + inflation / 2),
                    5 * variance.std_error + row["var_" + name] * inflation / 2)
            << name;
      }
    }
  };
  check(compile_pair(model(Estimator::pathwise, false)), "pathwise", 0);
  check(compile_pair(model(Estimator::score, false), {.baseline = mg::Baseline::none}), "score", 0);
  const Pair guessed = compile_pair(model(Estimator::score, true));
  check(guessed, "score_mean_baseline", 0);
  check(guessed, "score_optimal_baseline", 0);
  // The mean of 31 others is the true mean plus noise, which adds 2 / 31 at most here.
  check(compile_pair(model(Estimator::score, false)), "score_mean_baseline", 2.0 / 31);
}

}  // namespace
