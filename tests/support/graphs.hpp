// Printed graphs, for the tests that look inside the library.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "host/ir/print.hpp"
#include "host/passes/pipeline.hpp"
#include "host/trace/tracer.hpp"
#include "tests/support/support.hpp"

namespace support {

struct PassSettings {
  mg::passes::BaselineSpec baseline;
  mg::passes::Tuning tuning;
};

inline mg::ir::Graph trace_of(const Model& model) {
  return mg::trace::record([&] { mg::add_cost(model()); }, {}).graph;
}

/// The name of each pass that runs, with the graph that it makes.
inline std::vector<std::pair<std::string, mg::ir::Graph>> run_passes(const mg::ir::Graph& trace,
                                                                     const PassSettings& settings) {
  std::vector<std::pair<std::string, mg::ir::Graph>> steps;
  const auto watch = [&](std::string_view pass, const mg::ir::Graph& graph) { steps.emplace_back(pass, graph); };
  mg::passes::lower(mg::passes::prepare(trace, Estimator::automatic, mg::Jumps::automatic, settings.baseline, watch),
                    settings.tuning, watch);
  return steps;
}

/// It starts with a line break, so that a raw string to compare it with can start on a line of its own.
inline std::string after(const std::string& pass, const Model& model, const PassSettings& settings = {}) {
  for (const auto& [name, graph] : run_passes(trace_of(model), settings)) {
    if (name == pass) return "\n" + mg::ir::print(graph);
  }
  return pass + " did not run";
}

}  // namespace support
