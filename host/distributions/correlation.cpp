// Each row has length 1, and each element takes its partial correlation's share of the length that is left.
#include "host/distributions/correlation.hpp"

#include "host/distributions/arguments.hpp"
#include "montegrad/linalg.hpp"

namespace montegrad::distributions {

CorrelationFactor::CorrelationFactor(int size, const Vector& free)
    : size_(size),
      free_(free),
      log_rests_(2 * (std::numbers::ln2 - free - softplus(-2 * free))),
      rests_(below_diagonal(log_rests_, 0)) {}

Matrix CorrelationFactor::below_diagonal(const Vector& packed, Real on_diagonal) const {
  const auto element = [&](Int i, Int j) {
    const Real own = packed[min(i * (i - 1) / 2 + j, packed.size() - 1)];
    return select_smooth(j < i, own, select_smooth(j == i, on_diagonal, 0));
  };
  return linalg::tabulate(size_, size_, element, Place());
}

Matrix CorrelationFactor::factor() const {
  const Matrix partials = below_diagonal(tanh(free_), 1);
  return linalg::stack(size_, [&](Int i) { return partials[i] * exp((cumsum(rests_[i]) - rests_[i]) / 2); }, Place());
}

Vector CorrelationFactor::log_diagonal() const { return matvec(rests_, Vector::filled(size_, 0.5), Place()); }

Real CorrelationFactor::log_jacobian() const {
  const auto weight = [&](Int i, Int j) { return Real(i - j + 1) / 2; };
  return dot(rests_.elements(), linalg::tabulate(size_, size_, weight, Place()).elements(), Place());
}

}  // namespace montegrad::distributions
