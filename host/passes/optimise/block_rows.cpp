// A likelihood is often a sum over rows of g(dot(x[i], w)). One row at a time, each load of w serves one multiply. So
// the loop is cut into blocks:
//
//   sum over i of g(dot(x[i], w))  ->  sum over blocks of row_sum(g(matvec(x[block], w))),
//
// and the rest of its body is widened from scalars to arrays. The adjoint is then a matrix product too.
#include <algorithm>

#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/optimise/optimise.hpp"

namespace montegrad::passes {
namespace {

/// Enough rows to fill the registers of a matrix product, and few enough to stay in the first-level cache.
constexpr int block_rows = 24;

class RowBlocker : public ir::Rewriter {
 public:
  explicit RowBlocker(const Graph& graph)
      : Rewriter(graph), is_sum_(find_running_sums(graph, live)), in_sum_(graph.size()), blocked_(graph.loops.size()) {}

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (node.op == Op::result && blocked_[in[node[0]].region]) return now[node[0]];
    if (node.op != Op::loop || stage[id] != ir::Stage::sample || !can_block(node.loop())) return copy(id);
    blocked_[node.loop()] = 1;
    const ir::Loop& loop = in.loops[node.loop()];
    std::vector<Id> sums;
    std::ranges::copy_if(loop.carried, std::back_inserter(sums), [&](Id c) { return live[c]; });
    for (const Id c : sums) now[c] = now[in[c][0]];

    if (const int blocks = loop.count / block_rows; blocks > 0) {
      const Id block = out.open_loop(blocks);
      std::vector<Id> carried;
      carried.reserve(sums.size());
      for (const Id c : sums) carried.push_back(now[c] = out.carry(now[c]));
      emit_block(loop, out.affine(block, block_rows, out.integer(0)), block_rows);
      for (std::size_t k = 0; k < sums.size(); ++k) out.set_next(carried[k], now[in[sums[k]][1]]);
      out.close_loop();
      for (std::size_t k = 0; k < sums.size(); ++k) now[sums[k]] = out.result(carried[k]);
    }
    if (const int rest = loop.count % block_rows; rest > 0) {
      emit_block(loop, out.integer(loop.count - rest), rest);
      for (const Id c : sums) now[c] = now[in[c][1]];
    }
    return none;
  }

  bool is_row(Id id, LoopId loop) const {
    const Node& n = in[id];
    return n.op == Op::load && n[1] == in.loops[loop].index && n.stride() == n.length && in[n[0]].region != loop;
  }

  /// Which operand of a dot is this step's row of a matrix, when the other is the same at every step.
  int row_operand(const Node& dot) const {
    for (const int k : {0, 1}) {
      if (is_row(dot[k], dot.region) && stage[in[dot[k]][0]] == ir::Stage::run && in[dot[1 - k]].region != dot.region)
        return k;
    }
    return none;
  }

  bool can_block(LoopId id) const {
    const ir::Loop& loop = in.loops[id];
    const auto is_plain_sum = [&](Id c) {
      return !live[c] || (is_sum_[c] && in[c].length == 1 && in[c].type == ir::Type::real);
    };
    if (loop.running != none || !std::ranges::all_of(loop.carried, is_plain_sum)) return false;
    bool has_product = false;
    for (const Id x : loop.body) {
      const Node& n = in[x];
      if (!live[x] || is_row(x, id)) continue;
      if (n.op == Op::dot && row_operand(n) != none) {
        has_product = true;
        continue;
      }
      const bool widens = ir::is_elementwise(n.op) || n.op == Op::stop_gradient || n.op == Op::cost ||
                          n.op == Op::fail || n.op == Op::tally;
      if (!widens || n.length != 1) return false;
    }
    return has_product;
  }

  void emit_block(const ir::Loop& loop, Id first_row, int rows) {
    std::vector<double> offsets(rows);
    for (int r = 0; r < rows; ++r) offsets[r] = r;
    now[loop.index] = out.make(Op::int_add, {first_row, out.table(offsets, ir::Type::integer)});
    for (const Id c : loop.carried) in_sum_[c] = 1;
    for (const Id id : loop.body) {
      if (live[id]) now[id] = widen(id, first_row, rows);
    }
  }

  Id widen(Id id, Id first_row, int rows) {
    const Node& n = in[id];
    if (n.op == Op::load) return out.load(now[n[0]], first_row, n.length, n.length * rows);
    if (n.op == Op::dot)
      return out.make(Op::matvec, {now[n[row_operand(n)]], now[n[1 - row_operand(n)]]}, with::transposed(false));
    std::vector<Id> operands = operands_of(id);
    in_sum_[id] = std::ranges::any_of(n.operands, [&](Id x) { return in_sum_[x] && in[x].region == n.region; });
    if (in_sum_[id] || n.op == Op::cost || n.op == Op::tally) {
      for (std::size_t k = 0; k < operands.size(); ++k) {
        const bool is_term = in[n[k]].type == ir::Type::real && !(in_sum_[n[k]] && in[n[k]].region == n.region);
        if (is_term) operands[k] = out.sum(out.expand(operands[k], rows));
      }
    }
    return out.make(n.op, operands, n.attribute);
  }

  Flags is_sum_;
  Flags in_sum_;  // the additions between a carried sum and its next value
  Flags blocked_;
};

}  // namespace

Graph block_row_loops(const Graph& graph) { return RowBlocker(graph).run(); }

}  // namespace montegrad::passes
