#include "montegrad/sample.hpp"

#include "host/trace/tracer.hpp"

namespace montegrad::detail {

using trace::Id;
using trace::Op;
using trace::Tracer;

DrawRecorder::DrawRecorder(std::string_view name, const Support& support, const DrawOptions& options, Place place)
    : support_(support), options_(options) {
  Tracer& t = Tracer::at(place);
  auto& draws = t.b.edit_symbols().draws;
  // A sampler may be built from other distributions. Their draws are part of its one opaque draw.
  if (t.sampler_depth++ > 0) {
    draws[t.sampling].discrete |= support.discrete;
    return;
  }
  t.sampling = draw_ = ir::append(draws, {.distribution = std::string(name),
                                          .place = place,
                                          .requested = options.estimator,
                                          .discrete = support.discrete,
                                          .outcomes = support.outcomes,
                                          .has_critic = options.baseline.has_value(),
                                          .fit_critic = options.fit_baseline});
}

DrawRecorder::~DrawRecorder() {
  if (is_finished_) return;
  Tracer& t = *Tracer::active();
  if (is_sampling_ && --t.sampler_depth == 0) t.sampling = ir::none;
  if (node_ == ir::none) return;
  t.freeze_before = ir::none;
  t.abandoned_draws.push_back(node_);
}

void DrawRecorder::mark(const StateRefs& latent) {
  Tracer& t = Tracer::current();
  is_sampling_ = false;
  if (--t.sampler_depth > 0) return;
  t.sampling = ir::none;
  if (Access::handles(latent).size() != 1) {
    t.fail("a distribution drew several values; it must draw one Real, Int or Vector. Join them in a Vector.");
  }
  const auto [handle, type] = Access::handles(latent).front();
  node_ = t.b.make(Op::draw, {t.node(*handle, static_cast<ir::Type>(type))}, ir::with::draw(draw_));
  *handle = t.handle(node_);
  t.drawn_value = node_;
}

void DrawRecorder::note_value(Real value) const {
  Tracer& t = Tracer::current();
  if (draw_ != ir::none) t.drawn_value = t.node(value);
}

Real DrawRecorder::finish(const std::function<Real()>& log_prob) {
  if (draw_ == ir::none) return log_prob();
  Tracer& t = Tracer::current();
  const Place place = t.b.symbols().draws[draw_].place;
  const Id value = t.drawn_value;
  const Real density = log_prob();
  Tracer::at(place).b.make(Op::density,
                           {node_, t.node(density), t.running, t.node(options_.baseline.value_or(0)),
                            t.node(support_.low), t.node(support_.high), value},
                           ir::with::draw(draw_));
  is_finished_ = !options_.path_derivative;
  if (is_finished_) return density;

  t.freeze_before = node_;
  const Id frozen = t.node(log_prob());
  t.freeze_before = ir::none;
  is_finished_ = true;
  return t.wrap<Real>(Tracer::at(place).b.make(Op::frozen_density, {frozen}, ir::with::draw(draw_)));
}

}  // namespace montegrad::detail
