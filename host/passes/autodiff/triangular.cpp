#include "host/passes/autodiff/triangular.hpp"

#include "host/ir/matrices.hpp"
#include "host/ir/shapes.hpp"

namespace montegrad::passes {
namespace {

/// The transpose of inv(L) X inv(L)', or of inv(L)' X inv(L).
Id solved_on_both_sides(Builder& b, Id factor, Id x, bool is_transposed) {
  const Id half_way = ir::transposed(b, ir::solve(b, factor, x, is_transposed), ir::side_of(b[x]));
  return ir::solve(b, factor, half_way, is_transposed);
}

}  // namespace

Id rate_of_factor(Builder& b, Id factor, Id rate_of_matrix) {
  const Id whole = ir::symmetrised(b, ir::lower_part(b, rate_of_matrix, 0.5));
  const Id inner = ir::lower_part(b, solved_on_both_sides(b, factor, whole, false), 0.5);
  return ir::product(b, factor, inner, ir::side_of(b[factor]));
}

Id adjoint_of_factored(Builder& b, Id factor, Id adjoint) {
  const int side = ir::side_of(b[factor]);
  const Id upper = ir::transposed(b, factor, side);
  const Id inner = ir::lower_part(b, ir::product(b, upper, ir::lower_part(b, adjoint), side), 0.5);
  return ir::lower_part(b, ir::symmetrised(b, solved_on_both_sides(b, factor, inner, true)), 0.5);
}

Id rate_of_product(Builder& b, Id rate_of_lower, Id solution, bool is_transposed) {
  const int side = ir::side_of(b[rate_of_lower]);
  const Id lower = ir::lower_part(b, rate_of_lower);
  return ir::product(b, is_transposed ? ir::transposed(b, lower, side) : lower, solution, side);
}

Id adjoint_of_lower(Builder& b, int side, Id solution, Id adjoint_of_right, bool is_transposed) {
  const Id negated = b.neg(adjoint_of_right);
  const Id right = ir::transposed(b, is_transposed ? negated : solution, side);
  return ir::lower_part(b, ir::product(b, is_transposed ? solution : negated, right, side));
}

}  // namespace montegrad::passes
