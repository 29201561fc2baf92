// The last draw of a long path is a narrow pivot: few samples are near enough to a jump for it to take them across. A
// direction through all the path's normals is as wide as the path itself, and is a standard normal too.
#pragma once

#include "host/passes/jumps/thresholds.hpp"

namespace montegrad::passes::jumps {

struct Line {
  /// A direction through those of the jumps' normals that are not `excluded`.
  Line(Sketch& sketch, const std::vector<Id>& jumps, const Flags& excluded);

  /// Null if there are not two such normals.
  std::unique_ptr<Responses> responses;
  std::vector<Id> sources;
  Id position = none;  // of the sample on it
  bool has_other_noise = false;
  double normals = 0, steps = 0;  // a vector of normals is one step
};

/// Where the thresholds of a conjunction lie on one line, only the innermost two are jumps. This gives each such
/// conjunction a form with those two, so that a barrier has one threshold however many dates it has.
void merge_intervals(Sketch& sketch, Forms& forms, Responses& line);

}  // namespace montegrad::passes::jumps
