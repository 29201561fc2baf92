// What a run reports where a boundary term cannot be trusted.
#pragma once

#include "host/passes/jumps/sketch.hpp"

namespace montegrad::passes::jumps {

/// If many samples are far out of the pivot's reach on each side of a jump, the few within it may never be drawn.
/// `root` is a value of `scope`.
void watch_for_a_narrow_pivot(Sketch& s, Id root, LoopId scope, Place place);

void warn_of_tangent(Sketch& s, Place place);

/// Makes the check of a mark once a run, whether or not its value is used.
void require_once(Sketch& s, Id mark);

}  // namespace montegrad::passes::jumps
