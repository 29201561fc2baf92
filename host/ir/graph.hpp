// A model as a graph of array-valued nodes. Each node lives in a region: the top level, or one loop's body.
// Running a region's nodes in order is always valid, and only a `carried` node names an operand after itself.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "host/ir/op.hpp"
#include "host/ir/symbols.hpp"

namespace montegrad::ir {

using Id = int;
using LoopId = int;
constexpr Id none = -1;
constexpr LoopId top = 0;

struct Node {
  Op op = Op::constant;
  Type type = Type::real;
  int length = 1;
  int attr = 0;
  double value = 0;  // of a constant
  std::vector<Id> operands;
  LoopId region = top;
  Place place;
  bool fixed = false;       // plainly the same in every sample and step
  bool shared = false;      // plainly the same in every sample
  bool parametric = false;  // fixed, and computed from a parameter

  Id operator[](std::size_t k) const { return operands[k]; }
};

/// Two carried values that matter only through their sum, which a back end settles (see kernels/long_sum.hpp) at the
/// end of every `period` steps. The period is a power of two.
struct LongSum {
  Id high = none, low = none;
  int period = 1;
};

/// The period for a loop that adds this many terms in each step.
int settle_period_for(double terms_per_step);

/// Samples run a loop in lockstep. It stops after `count` steps, or after `trips` if that is set, or once
/// `running` is false in every sample at hand; the body itself masks the samples that have finished.
struct Loop {
  LoopId parent = top;
  int depth = 0;
  int count = 1;
  Id index = none;
  Id node = none;
  Id running = none;
  Id trips = none;
  std::vector<Id> carried;
  std::vector<Id> body;            // without the index and the carried values
  std::vector<LongSum> long_sums;  // no pass copies these, so the last one makes them
};

struct Graph {
  std::shared_ptr<Symbols> symbols;
  std::vector<Node> nodes;
  std::vector<Loop> loops{Loop{}};

  const Node& operator[](Id id) const { return nodes[id]; }
  Id size() const { return static_cast<Id>(nodes.size()); }
  /// True also when the two are the same.
  bool encloses(LoopId outer, LoopId inner) const;
  bool is_constant(Id id, double value) const { return nodes[id].op == Op::constant && nodes[id].value == value; }
};

/// A set of nodes, by id.
using Flags = std::vector<std::uint8_t>;

/// Throws std::logic_error if the graph breaks a rule of the IR, which is a bug in a pass.
void verify(const Graph& graph);

/// The listed nodes and the loops among them, one operation a line.
std::string print(const Graph& graph, const std::vector<Id>& nodes, const Flags& live);

}  // namespace montegrad::ir
