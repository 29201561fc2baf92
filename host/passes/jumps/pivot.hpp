// How a model's values respond as one coordinate of its noise, the pivot, moves and the rest stay.
#pragma once

#include <optional>
#include <unordered_map>

#include "host/passes/jumps/sketch.hpp"

namespace montegrad::passes::jumps {

/// One noise, or one draw whose sampler cannot be inverted. The default is the line: a direction through many normals.
struct Pivot {
  Id source = none;
  Id element = none;  // of a vector

  bool is_line() const { return source == none; }
  auto operator<=>(const Pivot&) const = default;
};

/// As a function of the distance s that the pivot has moved, each element of a value is unchanged, x + slope * s,
/// x * exp(slope * s), or anything.
struct Response {
  enum class Kind : std::uint8_t { still, affine, exponential, other } kind = Kind::still;
  Sign sign = Sign::of(0);  // of the slope, in the elements that move
  bool may_cancel = false;  // the slope is a sum of terms whose signs may differ
  /// The elements of a vector that move, beside the pivot's own.
  enum class Reach : std::uint8_t { own, later, all } reach = Reach::all;

  bool moves() const { return kind != Kind::still; }
  bool has_slope() const { return kind == Kind::affine || kind == Kind::exponential; }
  bool operator==(const Response&) const = default;
};

class Responses {
 public:
  Responses(Sketch& sketch, Pivot pivot);
  /// For the line: each source's part of the direction, and the slopes whose sign that was chosen to settle.
  Responses(Sketch& sketch, std::map<Id, Id> direction, std::map<Id, Sign> settled);

  const Pivot& pivot() const { return pivot_; }
  /// The pivot's value, which for the line is measured from the sample's own.
  Id coordinate();

  Response of(Id id);
  bool moves(Id id) { return of(id).moves(); }
  /// For a value that reads the pivot, but in exact arithmetic or over a short distance does not depend on it.
  void hold_still(Id id) { known_[id] = {}; }
  /// Of a value that is still, or has one.
  Id slope(Id id);
  /// The operand to blame for a value that has no slope, or one that may cancel.
  Id first_cause(Id id);

 private:
  std::vector<Id> inputs_of(Id id);
  Response respond(Id id);
  Response respond_elementwise(const Node& node);
  Response respond_to_load(Id id);
  bool has_no_column(Id matrix, int columns);
  void settle_loop(LoopId loop);
  bool is_read_a_step_at_a_time(LoopId loop);
  Id make_slope(Id id);

  Sketch& s_;
  Pivot pivot_;
  std::map<Id, Id> direction_;
  std::map<Id, Sign> settled_;
  Id first_source_;
  std::unordered_map<Id, Response> known_;
  std::vector<Id> learned_;  // in order, so that what rests on a guess at a loop's state can be forgotten
  std::unordered_map<Id, Id> slopes_;
  std::vector<Id> without_next_;
};

}  // namespace montegrad::passes::jumps
