#include "host/trace/exact_logs.hpp"

#include <algorithm>

namespace montegrad::trace {

using ir::Id;
using ir::none;
using ir::Op;

Id LogTable::find(Id x, Form form, int depth) {
  constexpr int max_depth = 8;
  if (known_.empty() || depth++ == max_depth) return none;
  if (const auto found = known_.find(x); found != known_.end()) return found->second.at(form);
  const ir::Node node = b_[x];
  switch (node.op) {
    case Op::checked:
    case Op::stop_gradient:
    case Op::load: {
      std::vector<Id> operands = node.operands;
      operands[0] = find(node[0], form, depth);
      return operands[0] == none ? none : b_.make(node.op, node.type, node.length, operands, node.attribute);
    }
    case Op::neg: return form == plain ? none : find(node[0], form == one_plus ? one_minus : one_plus, depth);
    case Op::add:
    case Op::sub: return find_in_sum(node, form, depth);
    case Op::mul:
    case Op::div:
    case Op::concat: return form == plain ? find_in_parts(node, depth) : none;
    default: return none;
  }
}

Id LogTable::find_in_sum(const ir::Node& node, Form form, int depth) {
  const auto is_one = [&](int k) { return b_.graph().is_constant(node[k], 1); };
  if (node.op == Op::add) {
    return form == plain && (is_one(0) || is_one(1)) ? find(node[is_one(0) ? 1 : 0], one_plus, depth) : none;
  }
  return is_one(0) && form != one_plus ? find(node[1], form == plain ? one_minus : plain, depth) : none;
}

/// A part with a known log is positive, so the other part of a product has a log wherever the product does.
Id LogTable::find_in_parts(const ir::Node& node, int depth) {
  std::vector<Id> logs = node.operands;
  for (Id& part : logs) part = find(part, plain, depth);
  if (std::ranges::count(logs, none) == std::ssize(logs)) return none;
  for (std::size_t k = 0; k < logs.size(); ++k) {
    if (logs[k] == none) logs[k] = b_.make(Op::log, {node[k]});
  }
  return b_.make(node.op == Op::mul ? Op::add : node.op == Op::div ? Op::sub : Op::concat, logs);
}

}  // namespace montegrad::trace
