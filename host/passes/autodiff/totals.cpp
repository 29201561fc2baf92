#include "host/passes/autodiff/totals.hpp"

#include <fmt/core.h>

#include "host/ir/limits.hpp"

namespace montegrad::passes {

void Totals::add(const Key& key, Id values) {
  if (out_[values].is_fixed() && out_.current_loop() == ir::top) return add_known(key, values);
  // Factors that every sample shares are applied once, to the total. Each would need a slot of its own, so
  // this is done only for the first part of an adjoint.
  Id factor = out_.constant(1);
  if (out_[values].op == Op::neg && out_[values].length == 1) {
    factor = out_.constant(-1);
    values = out_[values][0];
  }
  while (key.kind == Key::Kind::adjoint && parts_[key].slots.empty()) {
    const Node node = out_[values];
    const auto is_shared_factor = [&](int k) {
      return node.op == Op::mul && !node.is_fixed() && out_[node[k]].is_fixed() &&
             out_[node[1 - k]].length == node.length;
    };
    if (node.op != Op::neg && !is_shared_factor(0) && !is_shared_factor(1)) break;
    const int k = node.op != Op::neg && is_shared_factor(0) ? 1 : 0;
    factor = node.op == Op::neg ? out_.neg(factor) : out_.mul(factor, node[1 - k]);
    values = node[k];
  }
  out_.make(Op::accumulate, {out_.integer(0), values}, with::slot(slot(key, out_[values].length, factor)));
}

void Totals::add_at(const Key& key, int length, Id offset, Id values) {
  out_.make(Op::accumulate, {offset, values}, with::slot(slot(key, length, out_.constant(1))));
}

void Totals::add_known(const Key& key, Id values) {
  Id& known = parts_[key].known;
  known = known == none ? values : out_.add(known, values);
}

Id Totals::mean(const Key& key) {
  const auto found = parts_.find(key);
  if (found == parts_.end()) return none;
  Id sum = found->second.known;
  for (const auto& [shape, number] : found->second.slots) {
    const auto [length, factor] = shape;
    const Id part = out_.mul(out_.make(Op::total, ir::Type::real, length, {}, with::slot(number)), factor);
    sum = sum == none ? part : out_.add(sum, part);
  }
  return sum;
}

int Totals::slot(const Key& key, int length, Id factor) {
  const auto [entry, is_new] = parts_[key].slots.try_emplace({length, factor});
  if (!is_new) return entry->second;
  const int offset = out_.symbols().row_width();
  if (std::int64_t{offset} + length > ir::limits::gradient_components) {
    throw Error(
        fmt::format("The gradient needs {} running totals; the limit is {}. Make some parameters Data, or use "
                    "smaller ones.",
                    std::int64_t{offset} + length, ir::limits::gradient_components));
  }
  return entry->second = ir::append(out_.edit_symbols().slots, {offset, length, key.kind == Key::Kind::value,
                                                                out_.graph().is_constant(factor, -1)});
}

}  // namespace montegrad::passes
