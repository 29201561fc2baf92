#include "montegrad/program.hpp"

#include <sstream>

#include "host/backends/cuda/runtime/gpu.hpp"
#include "host/composite/run.hpp"
#include "host/programs/steps.hpp"

namespace montegrad {

using detail::Access;
using detail::Engine;

Program detail::compile(const std::function<void()>& model, const CompileOptions& options) {
  return within_memory([&] {
    trace::Trace trace = trace::record(model, options);
    if (!needs_passes(trace, options))
      return Access::make<Program>(std::make_shared<Engines>(TracedModel(std::move(trace), options), options), nullptr);
    const auto composite = std::make_shared<Composite>(std::move(trace), options);
    return Access::make<Program>(composite->first_engines(), composite);
  });
}

Estimate Program::estimate(const RunOptions& options) const {
  const Program held = *this;  // a callback may replace or destroy this one
  const Engine::Turn turn(held.engines_->main());
  return detail::estimate_in_turn(held, options);
}

Estimate detail::estimate_in_turn(const Program& program, const RunOptions& options) {
  return within_memory([&] {
    const auto& composite = Access::composite(program);
    return composite ? composite::estimate(*composite, options)
                     : Access::engines(program)->for_run({options.samples}).estimate(options);
  });
}

const std::vector<DrawReport>& Program::draws() const {
  return composite_ ? composite_->survey.layout.draws : engines_->main().model().draws;
}

std::string Program::explain() const {
  std::ostringstream text;
  text << "Runs on " << engines_->main().build().executable->device_name() << ".\n";
  for (const std::string& note : engines_->notes) text << note << '\n';
  for (const DrawReport& draw : draws()) text << draw << '\n';
  const passes::PreparedGraph& model = engines_->main().model();
  for (const std::string& note : composite_ ? composite_->notes() : model.notes) text << note << '\n';
  if (const std::string said = model.advice && !composite_ ? model.advice() : ""; !said.empty()) text << said << '\n';
  return text.str();
}

std::string Program::source() const { return engine::cuda_source(engines_->main().model()); }
Device Program::device() const { return engines_->main().build().device; }

bool gpu_available() try { return cuda::open_gpu(std::nullopt) != nullptr; } catch (const Error&) {
  return false;
}

}  // namespace montegrad
