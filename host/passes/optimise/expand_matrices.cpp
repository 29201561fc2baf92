// Writes each factorisation and triangular solve as a loop that finds a row of the result at each step, by one product
// with the rows so far. Those yet to come are zeros. It runs after differentiation, which needs no tape for them whole.
#include <algorithm>
#include <map>

#include "host/ir/matrices.hpp"
#include "host/ir/rewriter.hpp"
#include "host/ir/shapes.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/optimise/optimise.hpp"

namespace montegrad::passes {
namespace {

class MatrixExpander : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (node.op == Op::cholesky) return factorise(now[node[0]]);
    return node.op == Op::solve ? substitute(now[node[0]], now[node[1]], node.is_transposed()) : copy(id);
  }

  Id flipped(Id square) {
    const auto [entry, is_new] = flipped_.try_emplace(square);
    if (is_new || !out.graph().encloses(out[entry->second].region, out.current_loop()))
      entry->second = ir::transposed(out, square, ir::side_of(out[square]));
    return entry->second;
  }

  /// It finds the transpose of the factor.
  Id factorise(Id matrix) {
    const int side = ir::side_of(out[matrix]);
    const Id columns = flipped(matrix), numbers = ir::counting(out, side);
    const Id j = out.open_loop(side), upper = out.carry(out.zeros(side * side));
    const Id above = ir::carry_rows(out, out.load(upper, out.affine(out.open_loop(side), side, j), 1, 1), side);
    out.close_loop();
    const Id rest = out.sub(out.load(columns, j, side, side), combination(upper, out.result(above)));
    const Id row = out.div(rest, out.make(Op::sqrt, {out.load(rest, j, 1, 1)}));
    const Id is_before = out.make(Op::less, {numbers, out.make(Op::to_real, {j})});
    out.set_next(
        upper, out.make(Op::scatter_add, {upper, j, out.select(is_before, out.constant(0), row)}, with::stride(side)));
    out.close_loop();
    const Id lower = ir::transposed(out, out.result(upper), side);
    flipped_[lower] = out.result(upper);
    is_factor_.push_back(lower);
    return lower;
  }

  Id substitute(Id matrix, Id right, bool is_transposed) {
    const int side = ir::side_of(out[matrix]), cols = out[right].length / side;
    const Id lower = std::ranges::count(is_factor_, matrix) > 0 ? matrix : ir::lower_part(out, matrix);
    const Id factors = is_transposed ? flipped(lower) : lower;
    const Id step = out.open_loop(side), found = out.carry(out.zeros(side * cols));
    const Id i = is_transposed ? out.make(Op::int_sub, {out.integer(side - 1), step}) : step;
    const Id rest = out.sub(out.load(right, i, cols, cols), combination(found, out.load(factors, i, side, side)));
    const Id row = out.div(rest, out.load(factors, i, side + 1, 1));
    out.set_next(found, out.make(Op::scatter_add, {found, i, row}, with::stride(cols)));
    out.close_loop();
    return out.result(found);
  }

  Id combination(Id rows, Id weights) {
    if (out[rows].length == out[weights].length) return out.make(Op::dot, {rows, weights});
    return out.make(Op::matvec, {rows, weights}, with::transposed(true));
  }

  std::map<Id, Id> flipped_;
  std::vector<Id> is_factor_;
};

}  // namespace

Graph expand_matrices(const Graph& graph) { return MatrixExpander(graph).run(); }

bool has_matrix_operations(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& n) { return n.op == Op::cholesky || n.op == Op::solve; });
}

}  // namespace montegrad::passes
