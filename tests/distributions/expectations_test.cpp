// Every row of truth/expectations.csv, under each estimator that is valid for it.
#include <algorithm>

#include "tests/support/support.hpp"
#include "tests/support/truth.hpp"

namespace {

using Arguments = std::vector<Real>;

struct Family {
  int arguments = 0;
  std::function<Real(const Arguments&, Estimator)> draw;
};

template <class Make>
Family family(int arguments, Make make) {
  return {arguments,
          [make](const Arguments& p, Estimator estimator) -> Real { return mg::sample(make(p), estimator); }};
}

/// One program serves all the rows of a family: the cost is chosen by Data. A parameter that the estimator does not
/// cover is Data too, as is the threshold of a step.
class RowModel {
 public:
  RowModel(const Family& family, int mask, Estimator estimator, bool with_step) : mask_(mask) {
    for (int k = 0; k < family.arguments; ++k) {
      params_.emplace_back("p", 0.0);
      data_.emplace_back("p", 0.0);
    }
    model = [=, this] {
      Arguments p;
      for (int k = 0; k < family.arguments; ++k) p.push_back(covers(k) ? Real(params_[k]) : Real(data_[k]));
      const Real z = family.draw(p, estimator);
      const Real last = with_step ? select(cost_ == 3, max(z - k_, 0), select(z > threshold_, 1, 0)) : max(z - k_, 0);
      return select(cost_ == 0, square(z - k_),
                    select(cost_ == 1, cos(k_ * z), select(cost_ == 2, exp(-k_ * z * z), last)));
    };
  }

  void set(const support::Row& row) {
    const std::vector<std::string> costs{"quadratic", "cos", "gauss", "hinge", "step"};
    cost_.set(static_cast<double>(std::ranges::find(costs, row.text("cost")) - costs.begin()));
    k_.set(row["k"]);
    threshold_.set(row["k"]);
    for (std::size_t k = 0; k < params_.size(); ++k) {
      params_[k].set(row["p" + std::to_string(k)]);
      data_[k].set(params_[k].get());
    }
  }

  support::Params params() const {
    support::Params all{k_};
    for (int k = 0; k < std::ssize(params_); ++k) {
      if (covers(k)) all.emplace_back(params_[k]);
    }
    return all;
  }

  /// The columns for the value, k and each covered parameter.
  std::vector<double> columns(const support::Row& row, const char* value, const char* k_column,
                              const std::string& prefix) const {
    std::vector<double> all{row[value], row["k_estimable"] != 0 ? row[k_column] : 0};
    for (int k = 0; k < std::ssize(params_); ++k) {
      if (covers(k)) all.push_back(row[prefix + std::to_string(k)]);
    }
    return all;
  }

  support::Model model;

 private:
  bool covers(int k) const { return (mask_ >> k & 1) != 0; }

  int mask_;
  std::vector<mg::Param<Real>> params_;
  std::vector<mg::Data<Real>> data_;
  mg::Param<Real> k_{"k", 0.0};
  mg::Data<Real> threshold_{"threshold", 0.0}, cost_{"cost", 0.0};
};

class Expectations : public support::OnBackend {
 protected:
  static void check(const std::string& name, const Family& family) {
    const std::vector<support::Row> rows = support::truth("expectations", name);
    for (const auto& [estimator, prefix] : {std::pair(Estimator::pathwise, "pathwise"), {Estimator::score, "score"}}) {
      const std::string mask_column = std::string(prefix) + "_mask";
      const auto mask = static_cast<int>(rows[0][mask_column]);
      if (mask == 0 && estimator == Estimator::pathwise) continue;
      RowModel model(family, mask, estimator, estimator == Estimator::score);
      const Pair programs = compile_pair(model.model);
      const bool checks_variance = is_fast();
      const mg::Program plain = checks_variance ? compile(model.model, {.baseline = mg::Baseline::none}) : programs.cpu;
      for (const support::Row& row : rows) {
        if (row[mask_column] != mask) continue;
        SCOPED_TRACE(row.line + " by " + prefix);
        model.set(row);
        expect_right(programs, model.params(), model.columns(row, "value", "gk", "g"));
        if (checks_variance)
          expect_variances(plain, model.params(),
                           model.columns(row, "var_value", "var_k", std::string("var_") + prefix));
      }
    }
  }

  static void expect_variances(const mg::Program& program, const support::Params& params,
                               const std::vector<double>& exact) {
    const std::vector<mg::Statistic> measured = support::variances(program, params, 1 << 14, 32);
    for (std::size_t k = 0; k < exact.size(); ++k) {
      if (std::isnan(exact[k])) continue;
      EXPECT_NEAR(measured[k].mean, exact[k], 5 * measured[k].std_error + 1e-9) << "variance of component " << k;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(On, Expectations, testing::ValuesIn(support::every_setup()), support::name_of);

#define FAMILY(name, arguments, ...)                                                 \
  TEST_P(Expectations, name) {                                                       \
    check(#name, family(arguments, [](const Arguments& p) { return __VA_ARGS__; })); \
  }

FAMILY(Normal, 2, mg::Normal(p[0], p[1]))
FAMILY(Uniform, 2, mg::Uniform(p[0], p[1]))
FAMILY(Bernoulli, 1, mg::Bernoulli::from_logit(p[0]))
FAMILY(Categorical, 4, mg::Categorical::from_logits(Vector(p)))
FAMILY(LogNormal, 2, mg::LogNormal(p[0], p[1]))
FAMILY(Exponential, 1, mg::Exponential(p[0]))
FAMILY(Laplace, 2, mg::Laplace(p[0], p[1]))
FAMILY(Logistic, 2, mg::Logistic(p[0], p[1]))
FAMILY(Gumbel, 2, mg::Gumbel(p[0], p[1]))
FAMILY(Cauchy, 2, mg::Cauchy(p[0], p[1]))
FAMILY(Weibull, 2, mg::Weibull(p[0], p[1]))
FAMILY(Gamma, 2, mg::Gamma(p[0], p[1]))
FAMILY(Beta, 2, mg::Beta(p[0], p[1]))
FAMILY(StudentT, 3, mg::StudentT(p[0], p[1], p[2]))
FAMILY(TruncatedNormal, 4, mg::TruncatedNormal(p[0], p[1], p[2], p[3]))
FAMILY(Poisson, 1, mg::Poisson(p[0]))
FAMILY(Geometric, 1, mg::Geometric::from_prob(p[0]))
FAMILY(Binomial, 2, mg::Binomial::from_prob(p[0], p[1]))
FAMILY(NegativeBinomial, 2, mg::NegativeBinomial::from_prob(p[0], p[1]))

}  // namespace
