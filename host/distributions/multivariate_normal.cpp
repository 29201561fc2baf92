#include "montegrad/distributions/multivariate_normal.hpp"

#include <functional>
#include <vector>

#include "host/distributions/arguments.hpp"
#include "montegrad/linalg.hpp"

namespace montegrad {

using namespace distributions;

namespace {

/// 1 where `keep(row, col)` holds, otherwise 0.
template <class Keep>
Matrix pattern(int size, Keep keep) {
  std::vector<double> cells;
  for (int row = 0; row < size; ++row) {
    for (int col = 0; col < size; ++col) cells.push_back(keep(row, col) ? 1 : 0);
  }
  return {size, size, Vector(cells)};
}

Vector checked_diagonal(const Arguments& arguments, const Vector& loc, const Matrix& m) {
  arguments.same_size(loc.size(), m.rows(), "loc and the rows of cholesky");
  arguments.same_size(loc.size(), m.cols(), "loc and the columns of cholesky");
  return arguments.positive(
      tabulate(m.rows(), [&](Int i) { return m[i][i]; }, arguments.place), "the diagonal of cholesky");
}

}  // namespace

MultivariateNormal::MultivariateNormal(const Vector& loc, const Matrix& cholesky, Place place)
    : loc_(loc),
      diagonal_(checked_diagonal({name, place}, loc, cholesky)),
      lower_(loc.size(), loc.size(), cholesky.elements() * pattern(loc.size(), std::greater()).elements()),
      place_(place) {}

Vector MultivariateNormal::draw() const {
  const Arguments arguments{name, place_};
  arguments.warn_if_unresolved(1 / max(abs(loc_) / diagonal_));
  const Vector noise = standard_normal(loc_.size());
  const Vector mixed =
      arguments.finite(matvec(lower_, noise, place_), max(abs(lower_.elements())), "an element of cholesky");
  return arguments.finite(loc_ + (mixed + diagonal_ * noise), max(abs(loc_)), "an element of loc");
}

Vector MultivariateNormal::whiten(const Vector& x) const {
  const Vector whole = lower_.elements() + linalg::diagonal_matrix(diagonal_, place_).elements();
  return linalg::solve_lower({x.size(), x.size(), whole, place_}, x, place_);
}

Real MultivariateNormal::log_prob(const Vector& x) const {
  Arguments{name, place_}.same_size(loc_.size(), x.size(), "loc and the argument of log_prob");
  return -0.5 * sum(square(whiten(x - loc_))) - (sum(log(diagonal_)) + loc_.size() * half_log_two_pi);
}

Real MultivariateNormal::entropy() const { return sum(log(diagonal_)) + loc_.size() * (0.5 + half_log_two_pi); }

Real kl_divergence(const MultivariateNormal& p, const MultivariateNormal& q) {
  const int size = p.loc_.size();
  Arguments{MultivariateNormal::name, p.place_}.same_size(size, q.loc_.size(), "the two sides of kl_divergence");
  const Matrix identity = pattern(size, std::equal_to());
  const Real spread = sum(
      size, [&](Int j) { return sum(square(q.whiten(matvec(p.lower_, identity[j]) + p.diagonal_ * identity[j]))); },
      p.place_);
  return 0.5 * (spread + sum(square(q.whiten(p.loc_ - q.loc_))) - size) + sum(log(q.diagonal_ / p.diagonal_));
}

}  // namespace montegrad
