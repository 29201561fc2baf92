#include "montegrad/sample.hpp"

#include <fmt/core.h>

#include "host/trace/tracer.hpp"

namespace montegrad::detail {

using trace::Id;
using trace::Op;
using trace::Tracer;

namespace {

Scoring scoring_for(const Tracer& t, const DrawOptions& options, bool is_discrete) {
  if (options.scoring == Scoring::plain) {
    const bool is_free =
        options.estimator == Estimator::automatic && (is_discrete || t.estimator != Estimator::pathwise);
    return is_free && !t.second_order && !options.baseline ? t.scoring : Scoring::plain;
  }
  if (t.second_order)
    t.fail("second derivatives were asked for, but this draw's scoring gives a gradient alone. Use Scoring::plain.");
  if ((options.estimator != Estimator::automatic && options.estimator != Estimator::score) || options.baseline) {
    t.fail("this draw sets its scoring, and also another estimator or a baseline; they conflict. Keep one of the two.");
  }
  return options.scoring;
}

template <class T>
T with_contrast(T value, Real argument, Real weight, T plus, T minus) {
  Tracer& t = Tracer::current();
  return t.wrap<T>(
      t.b.make(Op::contrast, {t.node(value), t.node(argument), t.node(weight), t.node(plus), t.node(minus)}));
}

/// An unselected draw may have bad arguments.
Id score_of(Tracer& t, Id draw, Id log_density) {
  ir::Builder& b = t.b;
  const Id zero = b.constant(0), is_sound = b.make(Op::if_sound, {b.boolean(true), draw});
  return b.select(t.running, b.make(Op::unchecked, {b.select(is_sound, log_density, zero)}), zero);
}

}  // namespace

Scoring scoring_asked() {
  const Tracer& t = Tracer::current();
  return t.sampler_depth == 1 ? t.b.symbols().draws[t.sampling].scoring : Scoring::plain;
}

Real contrasted(Real value, Real argument, Real weight, Real plus, Real minus) {
  return with_contrast(value, argument, weight, plus, minus);
}
Int contrasted(Int value, Real argument, Real weight, Int plus, Int minus) {
  return with_contrast(value, argument, weight, plus, minus);
}

DrawRecorder::DrawRecorder(std::string_view name, const Support& support, const DrawOptions& options, Place place)
    : support_(support), options_(options) {
  Tracer& t = Tracer::at(place);
  auto& draws = t.b.edit_symbols().draws;
  const Scoring scoring = t.sampler_depth > 0 ? Scoring::plain : scoring_for(t, options, support.discrete);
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
                                          .fit_critic = options.fit_baseline,
                                          .scoring = scoring});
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
  const Id drawn = t.node(*handle, static_cast<ir::Type>(type));
  ir::DrawInfo& info = t.b.edit_symbols().draws[draw_];
  if (t.b[drawn].op == Op::contrast) {
    info.requested = Estimator::score;
    info.has_own_term = true;
  } else if (options_.scoring == Scoring::plain) {
    info.scoring = Scoring::plain;
  } else {
    t.fail(
        fmt::format("{} has no such scoring; disarm is for Bernoulli draws, and measure_valued for those, Normal and "
                    "Poisson. Use Scoring::plain.",
                    info.distribution));
  }
  node_ = t.b.make(Op::draw, {drawn}, ir::with::draw(draw_));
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
  if (ir::DrawInfo& info = t.b.edit_symbols().draws[draw_];
      t.group != ir::none && info.discrete && !info.has_own_term && info.requested != Estimator::enumerate) {
    info.group = t.group;
    t.add_to(t.totals.scores, score_of(t, node_, t.node(density)));
  }
  is_finished_ = !options_.path_derivative;
  if (is_finished_) return density;

  t.freeze_before = node_;
  const Id frozen = t.node(log_prob());
  t.freeze_before = ir::none;
  is_finished_ = true;
  return t.wrap<Real>(Tracer::at(place).b.make(Op::frozen_density, {frozen}, ir::with::draw(draw_)));
}

}  // namespace montegrad::detail
