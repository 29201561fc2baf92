#include "montegrad/distributions/lkj_cholesky.hpp"

#include <fmt/core.h>

#include "host/distributions/arguments.hpp"
#include "host/distributions/correlation.hpp"
#include "montegrad/distributions/beta.hpp"
#include "montegrad/linalg.hpp"

namespace montegrad {

using namespace distributions;

LKJCholesky::LKJCholesky(int size, Real concentration, Place place)
    : size_(size), concentration_(Arguments{name, place}.positive(concentration, "concentration")), place_(place) {
  constexpr int largest = 1024;
  if (size >= 2 && size <= largest) return;
  throw Error(fmt::format("{}: {}: size is {}; it must be from 2 to {}. It comes before the concentration.",
                          place.text(), name, size, largest));
}

/// The partial correlations are independent, each a symmetric Beta stretched from -1 to 1.
Vector LKJCholesky::draw_latent() const {
  std::vector<double> columns;
  for (int row = 1; row < size_; ++row) {
    for (int col = 0; col < row; ++col) columns.push_back(col);
  }
  const Vector column_of(columns);
  const auto draw_one = [&](Int k) {
    const Real shape = shape_of_column(column_of[k]);
    return Beta(shape, shape, place_).draw_latent() / 2;
  };
  return tabulate(column_of.size(), draw_one, place_);
}

Matrix LKJCholesky::from_latent(const Vector& latent) const { return CorrelationFactor(size_, latent).factor(); }

Real LKJCholesky::latent_log_prob(const Vector& latent) const {
  return log_density(CorrelationFactor(size_, latent).log_diagonal());
}

Real LKJCholesky::log_density(const Vector& log_diagonal) const {
  const auto of_column = [&](Int j) {
    const Real shape = shape_of_column(j);
    const Real log_height = Beta(shape, shape, place_).latent_log_prob(0) - std::numbers::ln2;
    return Real(size_ - 1 - j) * log_height + 2 * (concentration_ - 1 + Real(size_ - 2 - j) / 2) * log_diagonal[j + 1];
  };
  return sum(size_ - 1, of_column, place_);
}

Real LKJCholesky::log_prob(const Matrix& x) const {
  for (const int side : {x.rows(), x.cols()})
    Arguments{name, place_}.same_size(size_, side, "size and each side of the argument of log_prob");
  const Vector diagonal = linalg::diagonal(x, place_);
  const auto misfit = [&](Int i) {
    const Real above = sum(size_, [&](Int j) { return select_smooth(j > i, abs(x[i][j]), 0); }, place_);
    return abs(sum(square(x[i])) - 1) + above;
  };
  const Bool is_factor = min(diagonal) > 0 && max(tabulate(size_, misfit, place_)) < 1e-4;
  return restrict_to_support(is_factor, log_density(log(diagonal)), place_);
}

}  // namespace montegrad
