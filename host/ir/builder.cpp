#include "host/ir/builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <boost/container_hash/hash.hpp>

#include "host/ir/limits.hpp"
#include "host/ir/shapes.hpp"
#include "host/ir/simplify.hpp"
#include "host/ir/verify.hpp"

namespace montegrad::ir {
namespace {

std::size_t hash(const Node& node) {
  std::size_t seed = boost::hash_range(node.operands.begin(), node.operands.end());
  boost::hash_combine(seed, static_cast<int>(node.op));
  boost::hash_combine(seed, node.attribute.number);
  boost::hash_combine(seed, std::bit_cast<std::uint64_t>(node.value));
  return seed;
}

bool same(const Node& a, const Node& b) {
  return a.op == b.op && a.type == b.type && a.length == b.length && a.attribute == b.attribute &&
         a.operands == b.operands && std::bit_cast<std::uint64_t>(a.value) == std::bit_cast<std::uint64_t>(b.value);
}

Varies variation_of(const Graph& g, const Node& node) {
  if (node.op == Op::index) return Varies::by_step;
  if (has(node.op, trait::per_sample | trait::per_batch | trait::of_loop | trait::effect)) return Varies::by_sample;
  Varies most = Varies::never;
  for (const Id x : node.operands) most = std::max(most, g[x].varies);
  return most;
}

}  // namespace

Builder::Builder(std::shared_ptr<const Symbols> symbols, Mode mode) : mode_(mode) {
  graph_.symbols = std::move(symbols);
}

Builder::Builder(Graph graph, Mode mode) : graph_(std::move(graph)), mode_(mode) {
  for (Id id = 0; id < graph_.size(); ++id) {
    const Op op = graph_[id].op;
    if (!is_effect(op) && op != Op::index && op != Op::carried) by_hash_.emplace(hash(graph_[id]), id);
  }
}

Symbols& Builder::edit_symbols() {
  if (!own_symbols_) graph_.symbols = own_symbols_ = std::make_shared<Symbols>(symbols());
  return *own_symbols_;
}

void Builder::reserve(int nodes) {
  graph_.nodes.reserve(nodes);
  graph_.loops[top].body.reserve(nodes);
  by_hash_.reserve(nodes);
}

Graph Builder::finish() && {
  verify(graph_);
  return std::move(graph_);
}

Id Builder::make(Op op, std::vector<Id> operands, Attribute attribute) {
  const std::int64_t length = length_of(graph_, op, operands, attribute);
  if (length > limits::array_length) {
    throw Error(fmt::format("An array of {} elements is over the limit of {}. Work on it in parts, in a loop.", length,
                            limits::array_length));
  }
  const Type type = type_of(graph_, op, operands);
  return make(op, type, static_cast<int>(length), std::move(operands), attribute);
}

Id Builder::make(Op op, Type type, int length, std::vector<Id> operands, Attribute attribute) {
  Node node{.op = op, .type = type, .length = length, .attribute = attribute, .operands = std::move(operands)};
  if (op == Op::fail && graph_.is_constant(node[0], 1)) return none;
  if (is_effect(op)) return append_node(std::move(node));
  Id simpler = fold_constants(*this, node);
  if (simpler == none && mode_ == Mode::optimise) simpler = simplify(*this, node);
  return simpler != none ? simpler : intern(std::move(node));
}

Id Builder::remake(const Node& like, std::vector<Id> operands) {
  place = like.place;
  if (like.op == Op::constant) return constant(like.value, like.type);
  return make(like.op, like.type, like.length, std::move(operands), like.attribute);
}

Id Builder::constant(double value, Type type) { return intern({.type = type, .value = value}); }

Id Builder::table(std::vector<double> values, Type type) {
  const auto length = static_cast<int>(values.size());
  return make(
      Op::table, type, length, {},
      with::table(append(edit_symbols().tables, std::make_shared<const std::vector<double>>(std::move(values)))));
}

Id Builder::load(Id array, Id index, int stride, int length) {
  return make(Op::load, graph_[array].type, length, {array, index}, with::stride(stride));
}

Id Builder::affine(Id index, int stride, Id offset) {
  return make(Op::int_add, {make(Op::int_mul, {index, integer(stride)}), offset});
}

Id Builder::is_odd_sample() {
  return make(Op::int_less, {integer(0), make(Op::int_and, {make(Op::sample_index, {}), integer(1)})});
}

Id Builder::noise(NoiseSite site, int length) {
  using kernels::Packing;
  constexpr std::uint64_t address_space = std::uint64_t{1} << 62;
  const auto quads_for = [](int values) { return (static_cast<std::uint64_t>(values) + 3) / 4; };
  site.packing = length > 1 ? Packing::elements : current_ != top ? Packing::steps : Packing::samples;
  site.base = symbols().next_quad;
  std::vector<Id> indices;
  std::uint64_t span = quads_for(length);
  for (LoopId loop = current_; loop != top; loop = graph_.loops[loop].parent) {
    const int count = graph_.loops[loop].count;
    const std::uint64_t steps = indices.empty() && site.packing == Packing::steps ? quads_for(count) : count;
    if (span > (address_space - site.base) / steps) return none;
    indices.insert(indices.begin(), graph_.loops[loop].index);
    site.strides.insert(site.strides.begin(), span);
    span *= steps;
  }
  edit_symbols().next_quad += span;
  return make(Op::noise, Type::real, length, indices, with::site(append(edit_symbols().sites, site)));
}

Id Builder::open_loop(int count, Id trips) {
  current_ =
      append(graph_.loops,
             Loop{.parent = current_, .depth = graph_.loops[current_].depth + 1, .count = count, .trips = trips});
  const Id index = append_node({.op = Op::index, .type = Type::integer});
  return graph_.loops[current_].index = index;
}

Id Builder::carry(Id first) {
  const Id id = append_node(
      {.op = Op::carried, .type = graph_[first].type, .length = graph_[first].length, .operands = {first, first}});
  set_next(id, id);
  graph_.loops[current_].carried.push_back(id);
  return id;
}

void Builder::set_next(Id carried, Id next) { graph_.nodes[carried].operands[1] = next; }

Id Builder::close_loop(Id running) {
  const LoopId closed = current_;
  Node node{.op = Op::loop, .attribute = with::loop(closed)};
  for (const Id operand : {running, graph_.loops[closed].trips}) {
    if (operand != none) node.operands.push_back(operand);
  }
  current_ = graph_.loops[closed].parent;
  graph_.loops[closed].running = running;
  return graph_.loops[closed].node = append_node(std::move(node));
}

void Builder::set_running(LoopId loop, Id running) {
  graph_.loops[loop].running = running;
  graph_.nodes[graph_.loops[loop].node].operands.assign(running == none ? 0 : 1, running);
}

Id Builder::result(Id carried) { return make(Op::result, {carried, graph_.loops[graph_[carried].region].node}); }

Id Builder::intern(Node node) {
  const std::size_t key = hash(node);
  for (auto [it, end] = by_hash_.equal_range(key); it != end; ++it) {
    if (same(graph_[it->second], node)) return it->second;
  }
  return by_hash_.emplace(key, append_node(std::move(node)))->second;
}

LoopId Builder::region_for(const Node& node) const {
  if (has(node.op, trait::effect | trait::stays)) return current_;
  LoopId region = top;
  for (std::size_t k = node.first_outer_operand(); k < node.operands.size(); ++k) {
    const LoopId other = graph_[node[k]].region;
    if (graph_.loops[other].depth > graph_.loops[region].depth) region = other;
  }
  return region;
}

Id Builder::append_node(Node node) {
  const int limit = mode_ == Mode::trace ? limits::traced_operations : limits::derived_operations;
  if (graph_.size() >= limit) {
    throw Error(
        fmt::format("The model has more than {} operations, which is the limit. A C++ loop is unrolled: "
                    "write it with sum or fold, which stay loops.",
                    limit));
  }
  node.region = region_for(node);
  node.place = place;
  node.varies = variation_of(graph_, node);
  node.reads_parameter =
      node.op == Op::input
          ? symbols().inputs[node.input()].is_param
          : node.is_fixed() && std::ranges::any_of(node.operands, [&](Id x) { return graph_[x].reads_parameter; });
  if (node.op != Op::index && node.op != Op::carried) graph_.loops[node.region].body.push_back(graph_.size());
  return append(graph_.nodes, std::move(node));
}

}  // namespace montegrad::ir
