#include "host/ir/print.hpp"

#include <fmt/core.h>

#include "host/ir/analysis.hpp"

namespace montegrad::ir {
namespace {

class Printer {
 public:
  explicit Printer(const Graph& graph) : g_(graph), live_(find_live(graph)), number_(graph.size(), none) {}

  std::string run() && {
    number_region(top);
    print_region(top);
    return std::move(text_);
  }

 private:
  bool is_shown(Id id) const { return live_[id] && g_[id].op != Op::constant; }

  /// Beforehand, since a carried value names its next one.
  void number_region(LoopId region) {
    for (const auto* ids : {&g_.loops[region].carried, &g_.loops[region].body}) {
      for (const Id id : *ids) {
        if (!is_shown(id) || is_effect(g_[id].op)) continue;
        number_[id] = next_number_++;
        if (g_[id].op != Op::loop) continue;
        number_[g_.loops[g_[id].loop()].index] = next_number_++;
        number_region(g_[id].loop());
      }
    }
  }

  std::string name(Id id) const {
    if (g_[id].op != Op::constant) return fmt::format("v{}", number_[id]);
    return g_[id].type == Type::boolean ? fmt::format("{}", g_[id].value != 0) : fmt::format("{}", g_[id].value);
  }

  static std::string attribute_of(const Node& node) {
    switch (node.attribute.kind) {
      case Attribute::Kind::none: return "";
      case Attribute::Kind::seam:
        return node.seam() == Seam::jump ? " jump" : node.seam() == Seam::support ? " support" : "";
      case Attribute::Kind::transposed: return node.is_transposed() ? " transposed" : "";
      default: return fmt::format(" {}={}", name_of(node.attribute.kind), node.attribute.number);
    }
  }

  void print_region(LoopId region) {
    const Loop& loop = g_.loops[region];
    const std::string indent(2 * static_cast<std::size_t>(loop.depth), ' ');
    for (const auto* ids : {&loop.carried, &loop.body}) {
      for (const Id id : *ids) {
        if (!is_shown(id)) continue;
        text_ += indent;
        g_[id].op == Op::loop ? print_loop(id) : print_node(id);
      }
    }
    for (const LongSum& sum : loop.long_sums) {
      if (live_[sum.high] && live_[sum.low])
        text_ += fmt::format("{}settle {} {} period={}\n", indent, name(sum.high), name(sum.low), sum.period);
    }
  }

  void print_node(Id id) {
    const Node& node = g_[id];
    if (!is_effect(node.op)) text_ += name(id) + (node.length > 1 ? fmt::format("[{}] = ", node.length) : " = ");
    text_ += info(node.op).name;
    for (const Id operand : node.operands) text_.append(" ").append(name(operand));
    text_.append(attribute_of(node)) += '\n';
  }

  void print_loop(Id id) {
    const Loop& loop = g_.loops[g_[id].loop()];
    text_ += fmt::format("{} = loop over {} < {}{}{}\n", name(id), name(loop.index), loop.count,
                         loop.trips == none ? "" : " and " + name(loop.trips),
                         loop.running == none ? "" : " while " + name(loop.running));
    print_region(g_[id].loop());
  }

  const Graph& g_;
  Flags live_;
  std::vector<int> number_;
  int next_number_ = 0;
  std::string text_;
};

}  // namespace

std::string print(const Graph& graph) { return Printer(graph).run(); }

}  // namespace montegrad::ir
