// A likelihood that is written on whole vectors passes over its data twice, and keeps arrays as long as the data:
//
//   sum(g(matvec(x, w), y))  ->  sum over i of g(dot(x[i], w), y[i]).
//
// As a loop, a back end takes it a block of rows at a time, value and gradient together, while the block is in cache.
// So both spellings end up as one.
#include <algorithm>
#include <map>
#include <span>

#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/optimise/optimise.hpp"

namespace montegrad::passes {
namespace {

constexpr int fewest_rows = 256;

/// What follows from one product element by element, and the sums that it ends in.
struct Rows {
  std::vector<Id> members, sums;
};

class RowRoller : public ir::Rewriter {
 public:
  explicit RowRoller(const Graph& graph) : Rewriter(graph), users_(graph.size()), is_rolled_(graph.size()) {
    for (Id id = 0; id < in.size(); ++id) {
      for (const Id x : in[id].operands) {
        if (live[id]) users_[x].push_back(id);
      }
    }
    for (Id id = 0; id < in.size(); ++id) {
      if (live[id] && !is_rolled_[id] && is_product_of_data(id)) try_to_roll(id);
    }
  }

  bool has_work() const { return !at_first_sum_.empty(); }

 private:
  bool is_product_of_data(Id id) const {
    const Node& n = in[id];
    return n.op == Op::matvec && !n.is_transposed() && n.length >= fewest_rows && in[n[0]].is_fixed() &&
           !in[n[0]].reads_parameter;
  }

  void try_to_roll(Id product) {
    Rows rows{{product}, {}};
    for (std::size_t k = 0; k < rows.members.size(); ++k) {
      for (const Id user : users_[rows.members[k]]) {
        const Node& n = in[user];
        const bool is_sum = n.length == 1 && (n.op == Op::row_sum || n.op == Op::dot);
        const bool is_member = ir::is_elementwise(n.op) || n.op == Op::stop_gradient;
        if ((!is_sum && !is_member) || is_rolled_[user] || n.region != in[product].region ||
            stage[user] != stage[product])
          return;
        std::vector<Id>& list = is_sum ? rows.sums : rows.members;
        if (std::ranges::count(list, user) == 0) list.push_back(user);
      }
    }
    std::ranges::sort(rows.members);
    const Id first_sum = std::ranges::min(rows.sums);
    // The loop goes where the first sum was, so all that it reads must be known by then.
    for (const auto* ids : {&rows.members, &rows.sums}) {
      for (const Id id : *ids) {
        const auto is_late = [&](Id x) {
          return x >= first_sum && stage[x] == stage[product] && in[x].op != Op::constant &&
                 !std::ranges::binary_search(rows.members, x);
        };
        if (std::ranges::any_of(in[id].operands, is_late)) return;
      }
    }
    for (const auto* ids : {&rows.members, &rows.sums}) {
      for (const Id id : *ids) is_rolled_[id] = 1;
    }
    at_first_sum_[first_sum] = std::move(rows);
  }

  Id rewrite(Id id) override {
    if (const auto found = at_first_sum_.find(id); found != at_first_sum_.end()) write_loop(found->second);
    return is_rolled_[id] ? now[id] : copy(id);
  }

  void write_loop(const Rows& rows) {
    const Node& product = in[rows.members.front()];
    const Id row = out.open_loop(product.length);
    const auto element_of = [&](Id x) {
      const bool is_member = std::ranges::binary_search(rows.members, x);
      return in[x].op == Op::constant ? copy(x) : is_member || in[x].length == 1 ? now[x] : out.load(now[x], row, 1, 1);
    };
    std::vector<Id> totals;
    totals.reserve(rows.sums.size());
    for (std::size_t k = 0; k < rows.sums.size(); ++k) totals.push_back(out.carry(out.constant(0)));
    const int width = in[product[1]].length;
    now[rows.members.front()] = out.make(Op::dot, {out.load(now[product[0]], row, width, width), now[product[1]]});
    for (const Id id : std::span(rows.members).subspan(1)) {
      std::vector<Id> operands = in[id].operands;
      std::ranges::transform(operands, operands.begin(), element_of);
      now[id] = out.make(in[id].op, operands, in[id].attribute);
    }
    for (std::size_t k = 0; k < rows.sums.size(); ++k) {
      const Node& sum = in[rows.sums[k]];
      const Id first = element_of(sum[0]);
      out.set_next(totals[k], out.add(totals[k], sum.op == Op::dot ? out.mul(first, element_of(sum[1])) : first));
    }
    out.close_loop();
    for (std::size_t k = 0; k < rows.sums.size(); ++k) now[rows.sums[k]] = out.result(totals[k]);
  }

  std::vector<std::vector<Id>> users_;
  Flags is_rolled_;
  std::map<Id, Rows> at_first_sum_;
};

}  // namespace

Graph roll_rows(Graph graph) {
  if (std::ranges::count(graph.nodes, Op::matvec, &Node::op) == 0) return graph;
  RowRoller roller(graph);
  return roller.has_work() ? roller.run() : std::move(graph);
}

}  // namespace montegrad::passes
