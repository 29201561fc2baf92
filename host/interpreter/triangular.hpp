// The definitions of Op::cholesky and Op::solve. Matrices are by rows.
#pragma once

#include <span>

namespace montegrad {

void factorise(std::span<const double> matrix, std::size_t side, std::span<double> lower);

void solve_triangular(std::span<const double> lower, std::size_t side, bool is_transposed,
                      std::span<const double> right, std::span<double> solution);

}  // namespace montegrad
