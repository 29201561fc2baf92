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

bool is_matrix_operation(const Node& n) { return n.op == Op::transpose || n.op == Op::cholesky || n.op == Op::solve; }

class MatrixExpander : public ir::Rewriter {
 public:
  MatrixExpander(const Graph& graph, int least_whole) : Rewriter(graph), least_whole_(least_whole) {}

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (!is_matrix_operation(node) || ir::side_of(in[node[0]]) >= least_whole_) return copy(id);
    if (node.op == Op::transpose) return flipped(now[node[0]], node.width());
    return node.op == Op::cholesky ? factorise(now[node[0]])
                                   : substitute(now[node[0]], now[node[1]], node.is_transposed());
  }

  Id flipped(Id matrix, int cols) {
    if (const auto known = upper_of_.find(matrix); known != upper_of_.end() && cols == ir::side_of(out[matrix]))
      return known->second;
    const int size = out[matrix].length;
    std::vector<double> sources;
    for (int col = 0; col < cols; ++col) {
      for (int source = col; source < size; source += cols) sources.push_back(source);
    }
    const Id table = out.table(std::move(sources), ir::Type::integer);
    const Id source = out.load(table, out.open_loop(size), 1, 1);
    const Id filled = ir::carry_rows(out, out.load(matrix, source, 1, 1), size);
    out.close_loop();
    return out.result(filled);
  }

  /// It finds the transpose of the factor.
  Id factorise(Id matrix) {
    const int side = ir::side_of(out[matrix]);
    const Id columns = flipped(matrix, side), numbers = ir::counting(out, side);
    const Id j = out.open_loop(side), upper = out.carry(out.zeros(side * side));
    const Id above = ir::carry_rows(out, out.load(upper, out.affine(out.open_loop(side), side, j), 1, 1), side);
    out.close_loop();
    const Id rest = out.sub(out.load(columns, j, side, side), combination(upper, out.result(above)));
    const Id row = out.div(rest, out.make(Op::sqrt, {out.load(rest, j, 1, 1)}));
    const Id is_before = out.make(Op::less, {numbers, out.make(Op::to_real, {j})});
    out.set_next(
        upper, out.make(Op::scatter_add, {upper, j, out.select(is_before, out.constant(0), row)}, with::stride(side)));
    out.close_loop();
    const Id lower = flipped(out.result(upper), side);
    upper_of_[lower] = out.result(upper);
    return lower;
  }

  Id substitute(Id matrix, Id right, bool is_transposed) {
    const int side = ir::side_of(out[matrix]), cols = out[right].length / side;
    const Id lower = upper_of_.contains(matrix) ? matrix : ir::lower_part(out, matrix);
    const Id factors = is_transposed ? flipped(lower, side) : lower;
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

  int least_whole_;
  std::map<Id, Id> upper_of_;  // each factor's transpose
};

}  // namespace

Graph expand_matrices(const Graph& graph, int least_whole) { return MatrixExpander(graph, least_whole).run(); }

int largest_matrix(const Graph& graph) {
  int largest = 0;
  for (const Node& node : graph.nodes)
    largest = std::max(largest, is_matrix_operation(node) ? ir::side_of(graph[node[0]]) : 0);
  return largest;
}

}  // namespace montegrad::passes
