// cdf, log_cdf, log_survival and quantile against Boost.Math.
#include <algorithm>

#include "tests/support/laws.hpp"

namespace {

using support::Law;
using support::per_sample;

class Cdfs : public support::OnBackend {
 protected:
  enum Member : std::uint8_t { cdf, log_cdf, log_survival, quantile };

  /// One program for the four members of a distribution. Its parameters are the arguments, then the point.
  class Members {
   public:
    explicit Members(const Law& law)
        : inputs_("inputs", std::vector<double>(law.cases[0].size() + 1)), program_(compile([&] {
            const int count = inputs_.size() - 1;
            const Vector all = per_sample(Vector(inputs_));
            Vector arguments = all.slice(0, count);
            if (law.name == "Binomial") arguments = {stop_gradient(all[0]), all[1]};
            const Real x = law.discrete ? stop_gradient(all[count])
                                        : select(wants_slopes_ == 1, all[count], stop_gradient(all[count]));
            const auto [mass, below, above] = law.tails(arguments, x);
            const Real inverse = law.quantile(law.discrete ? stop_gradient(arguments) : arguments,
                                              select(which_ == int{quantile}, x, 0.5));
            const Real chosen =
                select(which_ == int{cdf}, mass,
                       select(which_ == int{log_cdf}, below, select(which_ == int{log_survival}, above, inverse)));
            const Real finite =
                select_continuous(abs(chosen) < huge, chosen,
                                  select_continuous(chosen < 0, -huge, select_continuous(chosen > 0, huge, chosen)));
            return select(wants_slopes_ == 1, finite, stop_gradient(finite));
          })) {}

    /// An infinity is `huge`.
    mg::Estimate run(Member member, Law::Numbers numbers, double x, bool wants_slopes = false) {
      numbers.push_back(x);
      inputs_.set(numbers);
      which_.set(member);
      wants_slopes_.set(wants_slopes ? 1 : 0);
      return program_.estimate({.samples = 1});
    }
    double operator()(Member member, const Law::Numbers& numbers, double x) {
      return run(member, numbers, x).value().mean;
    }
    const mg::Param<Vector>& inputs() const { return inputs_; }

   private:
    mg::Param<Vector> inputs_;
    mg::Data<Real> which_{"which", 0.0}, wants_slopes_{"wants_slopes", 0.0};
    mg::Program program_;
  };

  static constexpr double huge = 0x1p120;
  static double epsilon() { return is_single() ? 0x1p-23 : 0x1p-52; }
  static double exact_log(const Law& law, Member member, const Law::Numbers& numbers, double x) {
    const double below = law.cdf(numbers, x), above = law.survival(numbers, x);
    const auto [own, other] = member == log_survival ? std::pair(above, below) : std::pair(below, above);
    return own < 0.5 ? std::log(own) : std::log1p(-other);
  }

  static void check_quantile(const Law& law, const Law::Numbers& numbers, double p, double x) {
    const double slack = is_single() ? 2e-4 : 1e-8;
    const double reach = law.discrete && x < 0.1 / epsilon() ? 0 : 64 * epsilon() * std::abs(x) + 1e-37;
    const double before = law.discrete ? x - reach - 1 : x - reach;
    if (p < 0.5) {
      EXPECT_LE(law.cdf(numbers, before), p * (1 + slack)) << "quantile " << x;
      EXPECT_GE(law.cdf(numbers, x + reach), p * (1 - slack)) << "quantile " << x;
    } else {
      EXPECT_GE(law.survival(numbers, before), (1 - p) * (1 - slack)) << "quantile " << x;
      EXPECT_LE(law.survival(numbers, x + reach), (1 - p) * (1 + slack)) << "quantile " << x;
    }
  }

  static void check_tails(const Law& law, Members& members, const Law::Numbers& numbers, double x) {
    for (const Member member : {cdf, log_cdf, log_survival}) {
      const auto exact_at = [&](double y) {
        return member == cdf ? law.cdf(numbers, y) : exact_log(law, member, numbers, y);
      };
      const double exact = exact_at(x);
      if (!std::isfinite(exact)) continue;
      // The error of a few roundings in x is not the CDF's fault.
      const double step = law.discrete ? 1 : 0x1p-30 * std::abs(x);
      const double moved = std::abs(exact_at(x + (x > 0 ? -step : step)) - exact) / step * std::abs(x) * epsilon();
      const double relative =
          (is_single() ? 2e-5 : 1e-10) * std::max(1.0, std::abs(std::log(std::abs(exact) + 1e-30)) / 10);
      EXPECT_NEAR(members(member, numbers, x), exact,
                  relative * std::abs(exact) + (std::isfinite(moved) ? 16 * moved : 0) + 1e-37)
          << "member " << int{member} << " at " << x;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(On, Cdfs, testing::ValuesIn(support::every_setup()), support::name_of);

TEST_P(Cdfs, MatchBoostFarIntoBothTails) {
  for (const Law& law : support::laws()) {
    if (!law.tails) continue;
    Members members(law);
    for (const Law::Numbers& numbers : law.cases) {
      const bool is_long = std::ranges::any_of(numbers, [](double x) { return x >= 1000; });
      if (is_long && !is_fast()) continue;
      for (const double p : {0x1p-80, 0x1p-20, 0x1p-7, 0.3125, 0.5, 0.8125, 1 - 0x1p-7, 1 - 0x1p-20}) {
        SCOPED_TRACE(law.name + testing::PrintToString(numbers) + ", mass " + testing::PrintToString(p));
        const double x = members(quantile, numbers, p);
        if (std::abs(x) == huge) continue;
        check_quantile(law, numbers, p, x);
        if (std::abs(x) > 1e-30 || x == 0) check_tails(law, members, numbers, static_cast<float>(x));
      }
    }
  }
}

TEST_P(Cdfs, HaveTheSlopesOfBoosts) {
  for (const Law& law : support::laws()) {
    if (!law.tails || law.name.starts_with("UniformInt")) continue;
    Members members(law);
    const Law::Numbers& numbers = law.cases[0];
    for (const double p : {0x1p-10, 0.3125, 0.5, 0.8125, 1 - 0x1p-10}) {
      SCOPED_TRACE(law.name + ", mass " + testing::PrintToString(p));
      const double exact_x = members(quantile, numbers, p);
      const double x = is_single() ? static_cast<float>(exact_x) : exact_x;
      if (law.survival(numbers, x) == 0) continue;
      const auto slope = [&](Member member, std::size_t k) {
        const auto at = [&](double step) {
          Law::Numbers moved = numbers;
          if (k < numbers.size()) moved[k] += step;
          const double y = k < numbers.size() ? x : x + step;
          return member == cdf ? (p < 0.5 ? law.cdf(moved, y) : -law.survival(moved, y))
                               : exact_log(law, member, moved, y);
        };
        return (at(1e-7) - at(-1e-7)) / 2e-7;
      };
      for (const Member member : {cdf, log_cdf, log_survival, quantile}) {
        if (member == quantile && law.discrete) continue;
        const mg::Statistics found =
            members.run(member, numbers, member == quantile ? p : x, true).grad(members.inputs());
        const double density = std::exp(law.log_density(numbers, x));
        for (std::size_t k = law.name == "Binomial" ? 1 : 0; k < found.size() - (law.discrete ? 1 : 0); ++k) {
          const double exact =
              member != quantile ? slope(member, k) : (k < numbers.size() ? -slope(cdf, k) : 1) / density;
          EXPECT_NEAR(found[k].mean, exact, (is_single() ? 3e-4 : 2e-6) * (std::abs(exact) + 0.01))
              << "member " << int{member} << ", argument " << k;
        }
      }
    }
  }
}

TEST_P(Cdfs, AreCertainBeyondTheSupport) {
  constexpr double inf = std::numeric_limits<double>::infinity();
  for (const Law& law : support::laws()) {
    if (!law.tails) continue;
    SCOPED_TRACE(law.name);
    Members members(law);
    const Law::Numbers& numbers = law.cases[0];
    for (const auto& [x, mass] : {std::pair(-inf, 0), {inf, 1}}) {
      const mg::Estimate e = members.run(cdf, numbers, x, true);
      EXPECT_EQ(e.value().mean, mass);
      for (const mg::Statistic& slope : e.grad(members.inputs())) EXPECT_EQ(slope.mean, 0);
      EXPECT_EQ(members(log_survival, numbers, x), mass == 0 ? 0 : -huge);
    }
    const double lowest = members(quantile, numbers, 0), highest = members(quantile, numbers, 1);
    EXPECT_TRUE(lowest == -huge || law.cdf(numbers, law.discrete ? lowest - 1 : lowest) == 0) << lowest;
    EXPECT_TRUE(highest == huge || law.survival(numbers, highest) == 0) << highest;
    support::expect_error([&] { members(quantile, numbers, 1.5); }, {"the argument of quantile is 1.5"});
  }
}

TEST(Cdf, AtAnEdgeOrTheCentreGivesNoWarning) {
  for (const Law& law : support::laws()) {
    if (!law.tails || law.name.starts_with("UniformInt") || law.name == "Binomial") continue;
    const mg::Param p("p", law.cases[0]);
    mg::Data x("x", 0.0);
    const mg::Program program =
        support::on_cpu([&] { return law.tails(per_sample(Vector(p)), x).cdf + mg::standard_normal(); });
    for (const double at :
         {0.0, 1.0, -1.0, 2.0, 0.5, law.cases[0][0], law.cases[0].back(), std::numeric_limits<double>::infinity()}) {
      x.set(at);
      EXPECT_FALSE(support::has_warning(program.estimate({.samples = 8}), "a parameter moves"))
          << law.name << " at " << at;
    }
  }
}

TEST_P(Cdfs, KeepTheirLogsWhereTheMassUnderflows) {
  // The normal's are from mpmath, and the rest are closed forms.
  expect_at(OF(mg::Normal(x[0], 1).log_cdf(0) + mg::Normal(x[1], 1).log_survival(0)), {40, -40},
            {-1609.21688403, -40.0249688, 40.0249688});
  expect_at(OF(mg::Gamma(3, x[0]).log_survival(1)), {1000}, {std::log(501001) - 1000, 1001.0 / 501001 - 1});
  expect_at(OF(mg::Poisson(x[0]).log_cdf(2)), {1000}, {std::log(501001) - 1000, 1001.0 / 501001 - 1});
  expect_at(OF(mg::Beta(500, 1).log_cdf(x[0])), {0.125}, {500 * std::log(0.125), 4000});
  expect_at(OF(mg::Binomial::from_logit(10, x[0]).log_cdf(0)), {200}, {-2000, -10});
  expect_at(OF(log(mg::Normal(x[0], 1).cdf(0)) + log(1 - mg::Logistic(x[1], 1).cdf(0))), {40, -900},
            {-804.608442 - 900, -40.0249688, 1});
}

TEST_P(Cdfs, KeepTheUpperTailAtATinyConcentration) {
  // As a falls to 0, these tails over a tend to the exponential integral E1(z), and for Beta(a, 1) to -log(x).
  expect_at(OF(mg::Gamma(1e-9, 1).log_survival(x[0])), {0.5},
            {std::log(1e-9 * 0.559773595), -2 * std::exp(-0.5) / 0.559773595});
  expect_at(OF(mg::Beta(x[1], 1).log_survival(x[0])), {0.125, 1e-9},
            {std::log(1e-9 * std::log(8)), -8 / std::log(8), 1e9});
}

TEST_P(Cdfs, RefuseAConcentrationPastTheirLimit) {
  support::expect_error([] { evaluate_at(OF(mg::Gamma(x[0], 1).cdf(1e9)), {2e9}); }, {"Gamma:", "at most 1e9"});
}

}  // namespace
