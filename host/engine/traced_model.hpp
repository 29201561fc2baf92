#pragma once

#include "host/passes/pipeline.hpp"
#include "host/trace/tracer.hpp"

namespace montegrad::detail {

/// Whether a run of it takes several passes over the samples, which `compile` alone can make.
bool needs_passes(const trace::Trace& trace, const CompileOptions& options);

/// A traced and analysed model, of one pass.
struct TracedModel {
  /// Throws if it needs more.
  TracedModel(const std::function<void()>& traced, const CompileOptions& options, bool padding_is_real = true);
  TracedModel(trace::Trace trace, const CompileOptions& options, const passes::Step& along = {},
              bool padding_is_real = true);

  trace::Inputs inputs;
  passes::PreparedGraph model;
  bool value_only = false;
  bool is_weighted = false;  // by importance weights
};

}  // namespace montegrad::detail
