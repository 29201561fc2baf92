// The pass that adds boundary terms. boundary_terms.cpp opens with the method.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "host/ir/graph.hpp"

namespace montegrad::passes {

struct BoundaryTerms {
  /// Set unless a jump is unsolved.
  std::unique_ptr<ir::Graph> graph;
  /// By jump: how its term is found, or else why it can have none.
  std::map<ir::Id, std::string> methods, unsolved;
  bool refused_a_risk = false;
  double normals_on_line = 0;  // 0 if there is no line
  double steps_on_line = 0;    // the same, with a vector of them as one
};

struct TermRules {
  /// A term may have infinite variance, or fail in a sample where its pivot has no effect. Unless this is set, that
  /// jump is unsolved.
  bool allows_risks = false;
  /// The graph is for second derivatives. Its tangents read a pathwise draw's noise, so such a draw is no pivot.
  bool is_second_order = false;
  /// The terms will be differentiated again. So they keep their own slopes and jumps, and choose nothing at random.
  bool are_live = false;
};

/// `jumps` are the comparisons, roundings and searches that a parameter moves, in a graph whose estimators are chosen.
BoundaryTerms add_boundary_terms(const ir::Graph& graph, const std::vector<ir::Id>& jumps, const TermRules& rules);

}  // namespace montegrad::passes
