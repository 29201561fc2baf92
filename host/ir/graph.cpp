#include "host/ir/graph.hpp"

#include <fmt/core.h>

#include <bit>
#include <stdexcept>

#include "kernels/long_sum.hpp"

namespace montegrad::ir {

void Node::require_op(Op wanted) const {
  if (op != wanted)
    throw std::logic_error(fmt::format("montegrad read a {} node as a {}", info(op).name, info(wanted).name));
}

bool Graph::encloses(LoopId outer, LoopId inner) const {
  while (loops[inner].depth > loops[outer].depth) inner = loops[inner].parent;
  return inner == outer;
}

int settle_period_for(double terms_per_step) {
  return static_cast<int>(
      std::bit_floor(static_cast<unsigned>(std::max(kernels::settle_period / std::max(terms_per_step, 1.0), 1.0))));
}

}  // namespace montegrad::ir
