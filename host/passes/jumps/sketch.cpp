#include "host/passes/jumps/sketch.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <unordered_map>
#include <unordered_set>

namespace montegrad::passes::jumps {

Sketch::Sketch(const Graph& model)
    : Builder(model, Mode::optimise),
      originals_(model.size()),
      original_loops_(static_cast<LoopId>(model.loops.size())),
      spread_(originals_),
      parametric_(originals_),
      signs_(originals_) {
  ir::forward_to_fixpoint(graph(), [&](Id id) { return learn_of(id); });
}

void Sketch::learn() {
  const auto known = static_cast<Id>(signs_.size());
  spread_.resize(graph().size());
  parametric_.resize(graph().size());
  signs_.resize(graph().size());
  for (Id id = known; id < graph().size(); ++id) {
    learn_of(id);
    if ((*this)[id].op == Op::carried) signs_[id] = Sign::any();  // its next value may be yet to come
  }
}

bool Sketch::learn_of(Id id) {
  const Node& node = (*this)[id];
  const bool is_flat = node.type != ir::Type::real || node.op == Op::floor ||
                       (node.op == Op::draw && symbols().draws[node.draw()].discrete);
  bool spread = node.op == Op::noise, parametric = is_parameter(graph(), id);
  for (std::size_t k = 0; k < node.operands.size(); ++k) {
    spread |= spread_[node[k]] && !is_flat && is_data_edge(node, k) && (k == 0 || !ir::is_mark(node.op));
    parametric |= parametric_[node[k]] && is_differentiable(graph(), node, k);
  }
  const Sign sign = signs_[id] | sign_of(graph(), id, signs_);
  bool changed = std::exchange(signs_[id], sign) != sign;
  changed |= spread && ir::raise(spread_, id);
  changed |= parametric && ir::raise(parametric_, id);
  return changed;
}

std::vector<LoopId> Sketch::loops_between(LoopId outer, LoopId inner) const {
  std::vector<LoopId> found;
  for (; !graph().encloses(inner, outer); inner = loop(inner).parent) found.push_back(inner);
  return found;
}

LoopId Sketch::add_loop(LoopId parent, int count) {
  reopen(parent);
  open_loop(count);
  return (*this)[close_loop()].loop();
}

Id Sketch::carry_in(LoopId loop, Id first) {
  return inside(loop, [&] { return carry(first); });
}

Id Sketch::carry_like(Id carried) {
  const Id other = carry_in(region(carried), (*this)[carried][0]);
  learn();
  spread_[other] = spread_[carried];
  parametric_[other] = parametric_[carried];
  return other;
}

Id Sketch::total(Id term, LoopId inner, LoopId outer) {
  for (const LoopId loop : loops_between(outer, inner)) {
    const Id so_far = carry_in(loop, constant(0));
    set_next(so_far, add(so_far, term));
    term = result(so_far);
  }
  return term;
}

Id Sketch::crossing(Id root, Id pivot) {
  Id marked = make(Op::with_faults, {root, root});
  while (is_original(marked)) marked = make(Op::with_faults, {root, marked});  // as it may be at second order
  return less(marked, pivot);
}

Id Sketch::infinity(double sign) { return constant(sign * std::numeric_limits<double>::infinity()); }

bool Sketch::is_replayed(Id source) const {
  const auto is_twice_there = [&](Id id) {
    const Node& node = (*this)[id];
    const auto is_same = [&](const Node& other) { return other.op == Op::noise && other.attribute == node.attribute; };
    return node.op == Op::noise && std::ranges::count_if(std::span(graph().nodes).first(originals_), is_same) > 1;
  };
  return rules.is_second_order &&
         ((*this)[source].op == Op::as_normals ? reads(source, 0, is_twice_there) : is_twice_there(source));
}

Id Sketch::unmarked(Id id) {
  const Node node = (*this)[id];
  switch (node.op) {
    case Op::select: return node.seam() == ir::Seam::rounding ? node[2] : id;
    case Op::draw: return symbols().draws[node.draw()].chosen == Estimator::pathwise ? node[0] : id;
    case Op::has_logs: {
      const auto [value, of_value, of_one_minus, of_one_plus] = node.as<ir::HasLogs>();
      return of_value != value ? call(Op::exp, of_value) : of_one_plus != value ? call(Op::expm1, of_one_plus) : value;
    }
    case Op::stop_gradient:
    case Op::attach:
    case Op::as_normals: return id;
    default: return ir::is_mark(node.op) ? node[0] : id;
  }
}

bool Sketch::is_same_index(Id a, Id b) {
  if (a == none || b == none) return false;
  for (Id* x : {&a, &b}) {
    while (unmarked(*x) != *x) *x = unmarked(*x);
  }
  return a == b;
}

Id Sketch::position(Id load) {
  const Node node = (*this)[load];
  return affine(node[1], node.stride(), integer(0));
}

Id Sketch::element(Id vector, Id index) {
  const Node node = (*this)[vector];
  const auto at = [&](Id array, Id i) { return (*this)[array].length == 1 ? array : load(array, i, 1, 1); };
  if (node.length == 1 || !has_spread(vector)) return at(vector, index);
  if (const Id plain = unmarked(vector); plain != vector) return at(plain, index);
  if (ir::is_elementwise(node.op)) {
    std::vector<Id> operands = node.operands;
    for (Id& x : operands) x = at(x, index);
    return make(node.op, operands, node.attribute);
  }
  const auto is_index = [&](Id other) { return make(Op::int_equal, {index, other}); };
  switch (node.op) {
    case Op::repeat: return at(node[0], make(Op::int_div, {index, integer(node.width())}));
    case Op::load: return at(node[0], make(Op::int_add, {position(vector), index}));
    case Op::scatter_add:
      if ((*this)[node[2]].length > 1) break;
      return add(at(node[0], index),
                 select(is_index(affine(node[1], node.stride(), integer(0))), node[2], constant(0)));
    case Op::concat: {
      Id found = none;
      for (int first = 0; const Id part : node.operands) {
        const int length = (*this)[part].length;
        const Id past = make(Op::int_max, {make(Op::int_sub, {index, integer(first)}), integer(0)});
        const Id own = at(part, make(Op::int_min, {past, integer(length - 1)}));
        found = first == 0 ? own : select(make(Op::int_less, {index, integer(first)}), found, own);
        first += length;
      }
      return found;
    }
    default: break;
  }
  return at(vector, index);
}

bool Sketch::reads(Id root, Id from, const std::function<bool(Id)>& is_sought) const {
  std::unordered_set<Id> seen;
  for (std::vector<Id> waiting{root}; !waiting.empty();) {
    const Id id = waiting.back();
    waiting.pop_back();
    if (id < from || !seen.insert(id).second) continue;
    if (is_sought(id)) return true;
    waiting.insert(waiting.end(), (*this)[id].operands.begin(), (*this)[id].operands.end());
  }
  return false;
}

Id Sketch::substitute(Id root, Id from, const std::function<Id(Id)>& swap) {
  std::unordered_map<Id, Id> now;
  const auto needs = [&](Id id) {
    if (id < from || swap(id) != none || has((*this)[id].op, trait::of_loop)) return std::vector<Id>();
    const Node& node = (*this)[id];
    return node.op == Op::checked ? std::vector{node[0]} : node.operands;
  };
  const auto copy = [&](Id id) {
    if (id < from) return id;
    if (const Id other = swap(id); other != none) return other;
    const Node node = (*this)[id];
    if (node.op == Op::result && reads(id, from, [&](Id x) { return swap(x) != none; }))
      throw Unsolved{"what it compares passes through more than one loop"};
    if (has(node.op, trait::of_loop)) return id;
    if (node.op == Op::checked) return now[node[0]] == node[0] ? id : now[node[0]];
    std::vector<Id> operands = node.operands;
    for (Id& x : operands) x = now[x];
    if (operands == node.operands) return id;
    if (node.op == Op::sub && operands[0] == operands[1]) return zeros(node.length);
    if (node.op == Op::noise || (node.op == Op::draw && unmarked(id) == id))
      throw Unsolved{"the draws that it compares depend on each other"};
    return node.op == Op::draw ? operands[0] : make(node.op, node.type, node.length, operands, node.attribute);
  };
  work_up(
      root, [&](Id id) { return now.contains(id); }, needs,
      [&](Id id) {
        const Id made = copy(id);
        now[id] = made;
      });
  return now[root];
}

}  // namespace montegrad::passes::jumps
