// Along the line, a threshold holds on a half-line, and a conjunction of intervals is an interval. So is the opposite
// of a disjunction. Each Boolean is looked at both ways: as it is, and negated.
#include <algorithm>
#include <array>

#include "host/passes/jumps/line.hpp"
#include "host/passes/jumps/uses.hpp"

namespace montegrad::passes::jumps {
namespace {

/// Which ends an interval has.
using Shape = std::uint8_t;
constexpr Shape has_low = 1, has_high = 2, no_interval = 7;

/// That of the rest of the line.
Shape mirrored(Shape shape) {
  return shape == 0 ? 0 : shape == has_low ? has_high : shape == has_high ? has_low : no_interval;
}

using Ends = std::array<Id, 2>;  // `none` is no end

/// A Boolean and whether it is negated, as one number.
constexpr int key_of(Id id, bool is_negated) { return 2 * id + (is_negated ? 1 : 0); }

class Merger {
 public:
  Merger(Sketch& s, Forms& forms, Responses& line)
      : s_(s), forms_(forms), line_(line), shapes_(2 * static_cast<std::size_t>(s.graph().size())) {
    std::vector<Id> moving;
    for (Id id = 0; id < std::ssize(shapes_) / 2; ++id) {
      if (s_[id].type == ir::Type::boolean && line_.moves(id)) moving.push_back(id);
    }
    for (const Id id : moving) is_moving_.insert(id);
    for (bool changed = true; std::exchange(changed, false);) {
      for (const Id id : moving) {
        for (const int key : {key_of(id, false), key_of(id, true)}) {
          const Shape wider = shapes_[key] | shape_of(key);
          changed |= std::exchange(shapes_[key], wider) != wider;
        }
      }
    }
  }

  /// The conjunctions that are nearest to the costs get new forms.
  void run() {
    std::vector<Id> waiting;
    Flags seen(shapes_.size() / 2);
    for (Id id = 0; id < std::ssize(seen); ++id) {
      if (s_[id].op == Op::cost) waiting.push_back(id);
    }
    std::map<Id, Id> merged;
    while (!waiting.empty()) {
      const Id id = waiting.back();
      waiting.pop_back();
      if (!ir::raise(seen, id) || forms_.thresholds.contains(id)) continue;
      const bool is_negated = shapes_[key_of(id, false)] == no_interval;
      if (joins_several(id) && shapes_[key_of(id, is_negated)] != no_interval) {
        merged[id] = as_thresholds(key_of(id, is_negated));
      } else {
        std::ranges::copy(replay_inputs(s_, forms_, id), std::back_inserter(waiting));
      }
    }
    forms_.of.merge(merged);
  }

 private:
  bool joins_several(Id id) const {
    const Node& node = s_[id];
    if (!is_moving_.contains(id)) return false;
    return node.op == Op::result || ((node.op == Op::both || node.op == Op::either) && is_moving_.contains(node[0]) &&
                                     is_moving_.contains(node[1]));
  }

  /// The keys that it is made from. A union is the mirror of its own opposite.
  std::vector<int> parts_of(int key) const {
    const Id id = key / 2;
    const bool is_negated = key % 2 == 1;
    const Node& node = s_[id];
    if (!is_moving_.contains(id) || forms_.thresholds.contains(id)) return {};
    const auto like = [&](Id x) { return key_of(x, is_negated); };
    if (forms_.of.contains(id) || ir::is_mark(node.op) || node.op == Op::result)
      return {like(replay_inputs(s_, forms_, id)[0])};
    switch (node.op) {
      case Op::invert: return {key_of(node[0], !is_negated)};
      case Op::both:
      case Op::either:
        if (is_negated == (node.op == Op::both)) return {key ^ 1};
        [[fallthrough]];
      case Op::carried: return {like(node[0]), like(node[1])};
      case Op::select:
        return is_moving_.contains(node[0]) ? std::vector<int>() : std::vector{like(node[1]), like(node[2])};
      default: return {};
    }
  }

  Shape shape_of(int key) const {
    if (const auto found = forms_.thresholds.find(key / 2); found != forms_.thresholds.end())
      return found->second.cell_start != none ? no_interval : key % 2 == 0 ? has_low : has_high;
    const std::vector<int> parts = parts_of(key);
    if (parts.empty()) return no_interval;
    return parts[0] == (key ^ 1) ? mirrored(shapes_[parts[0]]) : shapes_[parts[0]] | shapes_[parts.back()];
  }

  /// With all the ends of `shape`. What the line does not move is all of it, or none.
  Ends ends_of(int key, Shape shape) {
    Ends ends{none, none};
    if (is_moving_.contains(key / 2)) {
      ends = ends_[key];
    } else {
      const int side = (shape & has_low) != 0 ? 0 : 1;
      ends[side] = s_.select(key % 2 == 0 ? key / 2 : s_.invert(key / 2), far(side), far(1 - side));
    }
    for (const int side : {0, 1}) {
      if ((shape >> side & 1) != 0 && ends[side] == none) ends[side] = far(side);
    }
    return ends;
  }
  Id far(int side) { return s_.infinity(side == 0 ? -1 : 1); }

  Ends make_ends(int key) {
    const Node node = s_[key / 2];
    const Shape shape = shapes_[key];
    const std::vector<int> parts = parts_of(key);
    if (parts.empty()) {
      const Id root = forms_.thresholds[key / 2].root;
      return shape == has_low ? Ends{root, none} : Ends{none, root};
    }
    if (parts[0] == (key ^ 1)) return {ends_[parts[0]][1], ends_[parts[0]][0]};
    const Ends a = ends_of(parts[0], shape);
    const Ends b = node.op == Op::carried ? a : ends_of(parts.back(), shape);
    if (node.op == Op::carried) without_next_.push_back(key);
    Ends ends = a;
    for (const int side : {0, 1}) {
      const Id x = a[side], y = b[side];
      if (x == none) continue;
      if (node.op == Op::carried) ends[side] = s_.carry_in(node.region, x);
      if (node.op == Op::result) ends[side] = s_.result(x);
      if (node.op == Op::select) ends[side] = s_.select(node[0], x, y);
      if ((node.op == Op::both || node.op == Op::either) && y != far(side))
        ends[side] = x == far(side) ? y : s_.select(side == 0 ? s_.less(x, y) : s_.less(y, x), y, x);
    }
    return ends;
  }

  void fill(int root) {
    work_up(
        root, [&](int key) { return ends_.contains(key) || !is_moving_.contains(key / 2); },
        [&](int key) {
          std::vector<int> parts = parts_of(key);
          if (s_[key / 2].op == Op::carried) parts.pop_back();
          return parts;
        },
        [&](int key) {
          const Ends made = make_ends(key);
          ends_[key] = made;
        });
  }

  Id as_thresholds(int root) {
    s_.place = s_[root / 2].place;
    fill(root);
    while (!without_next_.empty()) {
      const int key = without_next_.back(), next = parts_of(key)[1];
      without_next_.pop_back();
      fill(next);
      const Ends ends = ends_of(next, shapes_[key]);
      for (const int side : {0, 1}) {
        if (ends[side] != none) s_.set_next(ends_[key][side], ends[side]);
      }
    }
    Id inside = s_.boolean(true);
    for (const int side : {0, 1}) {
      const Id end = ends_[root][side];
      if (end == none) continue;
      const Id crossed = s_.crossing(end, s_.constant(0));
      forms_.thresholds.try_emplace(crossed, Threshold{.root = end});
      inside = s_.both(inside, side == 0 ? crossed : s_.invert(crossed));
    }
    return root % 2 == 0 ? inside : s_.invert(inside);
  }

  Sketch& s_;
  Forms& forms_;
  Responses& line_;
  std::unordered_set<Id> is_moving_;
  std::vector<Shape> shapes_;  // by key
  std::unordered_map<int, Ends> ends_;
  std::vector<int> without_next_;
};

}  // namespace

void merge_intervals(Sketch& sketch, Forms& forms, Responses& line) { Merger(sketch, forms, line).run(); }

}  // namespace montegrad::passes::jumps
