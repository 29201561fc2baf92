// Ways of using what release 1.1 added that a new field, overload or enumerator could break.
#include <cmath>
#include <montegrad/montegrad.hpp>

namespace mg = montegrad;

// Users' own functions, with the names that 1.1 keeps in namespaces of their own.
template <class T>
int transpose(const T& /*m*/) {
  return 1;
}
template <class T>
int mean(const T& /*x*/) {
  return 1;
}
template <class T>
int fit(const T& /*model*/) {
  return 1;
}
mg::Matrix operator+(const mg::Matrix& a, const mg::Matrix& /*b*/) { return a; }

// -Werror=switch rejects these if an enumeration grows.
int number(mg::Jumps jumps, mg::Scoring scoring, mg::Goal goal, mg::vi::Guide guide) {
  int sum = 0;
  switch (jumps) {
    case mg::Jumps::automatic:
    case mg::Jumps::boundary: ++sum;
  }
  switch (scoring) {
    case mg::Scoring::plain:
    case mg::Scoring::disarm:
    case mg::Scoring::measure_valued: ++sum;
  }
  switch (goal) {
    case mg::Goal::minimize:
    case mg::Goal::maximize: ++sum;
  }
  switch (guide) {
    case mg::vi::Guide::automatic:
    case mg::vi::Guide::mean_field:
    case mg::vi::Guide::low_rank:
    case mg::vi::Guide::full_rank: ++sum;
  }
  return sum;
}

int main() {
  // An overload would make these ambiguous.
  [[maybe_unused]] const auto members = std::tuple(&mg::Estimate::minus, &mg::Estimate::bias, &mg::Solver::minimize,
                                                   &mg::Trainer::save, &mg::vi::Fit::mean, &mg::vi::fit);
  // Options keep their order.
  [[maybe_unused]] const mg::vi::FitOptions fitting{mg::vi::Guide::low_rank, 1, 2, 3, mg::Device::cpu};
  const mg::SolverOptions solving{.std_error = 0.01, .max_samples = 1 << 20, .seed = 1};
  const mg::CompileOptions options{.jumps = mg::Jumps::boundary, .value_only = false, .scoring = mg::Scoring::plain};

  const mg::Param level("level", 0.0);
  int own = 0;
  const auto model = [&] {
    const mg::Matrix m = mg::linalg::identity(2) + mg::linalg::identity(2);
    own = transpose(m) + mean(m[0]) + fit(m);
    return square(mg::sample(mg::Normal(level, 1)) - m[0][0]);
  };
  const double fitted = mg::Solver(mg::compile(model, options), solving).minimize().param(level).mean;
  return own == 3 && std::abs(fitted - 1) < 0.05 && number({}, {}, {}, {}) == 4 ? 0 : 1;
}
