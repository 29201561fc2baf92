// A model as a graph of array-valued nodes. Each node lives in a region: the top level, or one loop's body.
// Running a region's nodes in order is always valid, and only a `carried` node names an operand after itself.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "host/ir/op.hpp"
#include "host/ir/symbols.hpp"

namespace montegrad::ir {

using Id = int;
using LoopId = int;
constexpr Id none = -1;
constexpr LoopId top = 0;

/// What a value plainly changes with, as the builder sees from its operands. A finished graph has the exact answer in
/// its stages: a loop over inputs alone varies `by_sample` here, and is in Stage::run.
enum class Varies : std::uint8_t { never, by_step, by_sample };

struct Node {
  Op op = Op::constant;
  Type type = Type::real;
  int length = 1;
  Attribute attribute;
  double value = 0;  // of a constant
  std::vector<Id> operands;
  LoopId region = top;
  Place place;
  Varies varies = Varies::by_sample;
  bool reads_parameter = false;  // known only if it never varies

  Id operator[](std::size_t k) const { return operands[k]; }
  /// One of the structs of operands.hpp. Like the readers below, it throws std::logic_error on another operation.
  template <class Operands>
  Operands as() const {
    require_op(Operands::op);
    return [&]<std::size_t... K>(std::index_sequence<K...>) {
      return Operands{operands[K]...};
    }(std::make_index_sequence<info(Operands::op).arity>());
  }
  /// Those before it are inside a loop that has finished.
  std::size_t first_outer_operand() const { return has(op, trait::leaves_loop) ? 1 : 0; }

#define MONTEGRAD_READER(name) \
  int name() const { return attribute.read(Attribute::Kind::name); }
  MONTEGRAD_NUMBERED_ATTRIBUTES(MONTEGRAD_READER)
#undef MONTEGRAD_READER
  Seam seam() const { return static_cast<Seam>(attribute.read(Attribute::Kind::seam)); }
  bool is_transposed() const { return attribute.read(Attribute::Kind::transposed) != 0; }
  bool has_two_scrambles() const { return attribute.read(Attribute::Kind::scrambles) == 2; }

  bool is_fixed() const { return varies == Varies::never; }
  bool is_same_in_all_samples() const { return varies != Varies::by_sample; }

 private:
  void require_op(Op wanted) const;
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
  std::shared_ptr<const Symbols> symbols;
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

inline bool is_same_line(Place a, Place b) { return a.line == b.line && std::string_view(a.file) == b.file; }

}  // namespace montegrad::ir
