// The library's templates over a distribution, for one that Python knows only at run time.
#include "python/binding/options.hpp"
#include "python/binding/traced.hpp"

namespace montegrad::python {
namespace {

/// A `montegrad._sampling.Law` that draws a T. It is used only in a model, and so with the GIL.
template <class T>
struct Law {
  static constexpr std::string_view name = "Law";  // never shown: it is drawn in stages, under its own name

  template <class Result, class... Args>
  Result ask(const char* member, const Args&... args) const {
    return call<Result>(law.attr(member), args...);
  }
  Support support() const { return ask<Support>("support"); }
  int event_size() const { return ask<int>("event_size"); }
  Real log_prob(const T& x) const { return ask<Real>("log_prob", x); }
  Real log_cdf(Real x) const { return ask<Real>("log_cdf", x); }
  Real log_survival(Real x) const { return ask<Real>("log_survival", x); }
  Real quantile(Real p) const { return ask<Real>("quantile", p); }
  T draw() const { return sample_in_stages({}, {}).value; }
  Sampled<T> sample_in_stages(const DrawOptions& options, Place /*place*/) const {
    const auto [value, density] = ask<std::pair<T, Real>>("sample", options);
    return {value, density};
  }

  nb::object law;
};

template <class T>
std::pair<T, Real> as_pair(const Sampled<T>& drawn) {
  return {drawn.value, drawn.log_prob};
}

/// detail::InLatentForm::sample, with types that are not known until the draw is made.
Sampled<Value> sample_once(const Law<Value>& d, const DrawOptions& options,
                           const std::function<void(const Value&)>& see) {
  const Support support = d.support();
  detail::DrawRecorder recorder(d.ask<std::string>("name"), support, options, arrive());
  auto latent = d.ask<Value>("draw_latent");
  recorder.mark(detail::StateRefs(latent));
  see(latent);
  const auto value = d.ask<Value>("from_latent", latent);
  if (const Real* number = std::get_if<Real>(&value)) recorder.note_value(*number);
  return {value, recorder.finish([&] { return d.ask<Real>("latent_log_prob", latent); })};
}

Real weigh_continuous(int count, nb::object law, const std::function<Real(Value)>& log_joint) {
  const Law<Value> guide{std::move(law)};
  const Place place = arrive();
  bool is_number = false;
  const auto log_weight = [&](const std::function<void(const Vector&)>& keep) {
    const Sampled<Value> drawn = sample_once(guide, {}, [&](const Value& latent) {
      is_number = std::holds_alternative<Real>(latent);
      if (!is_number && !std::holds_alternative<Vector>(latent))
        fail("a continuous guide must draw a Real or a Vector. Mend its support, or its draw.");
      keep(is_number ? Vector::filled(1, std::get<Real>(latent)) : std::get<Vector>(latent));
    });
    return log_joint(drawn.value) - drawn.log_prob;
  };
  const auto latent_of = [&](const Vector& kept) { return is_number ? Value(kept[Index(0, place)]) : Value(kept); };
  const auto joint_at = [&](const Vector& kept) { return log_joint(guide.ask<Value>("from_latent", latent_of(kept))); };
  const auto guide_at = [&](const Vector& kept) { return guide.ask<Real>("latent_log_prob", latent_of(kept)); };
  return detail::weigh_draws(count, {log_weight, joint_at, guide_at}, place);
}

template <class D, class X>
nb::class_<D> def_staged(nb::module_& m, const char* name) {
  return nb::class_<D>(m, name)
      .def("support", &D::support, tracing)
      .def("log_prob", blamed(+[](const D& d, const X& x) { return d.log_prob(x); }))
      .def("cdf", &D::cdf, tracing)
      .def("log_cdf", &D::log_cdf, tracing)
      .def("log_survival", &D::log_survival, tracing)
      .def("sample", [](const D& d, const DrawOptions& o) { return as_pair(d.sample_in_stages(o, arrive())); });
}

void bind_compounds(nb::module_& m) {
  using Mixed = Mixture<std::function<Law<Value>(Int)>>;
  def_staged<Mixed, Value>(m, "Mixture").def_static("make", [](const Vector& logits, nb::handle component) {
    return Mixed(logits, [component](Int k) { return Law<Value>{call<nb::object>(component, k)}; }, arrive());
  });

  using Function = const std::function<Real(Real)>&;
  nb::class_<Monotone>(m, "Monotone")
      .def(nb::init<Function, Function, Function, bool, Real, Real>())
      .def_static("exp", Monotone::exp)
      .def_static("sigmoid", Monotone::sigmoid)
      .def_static("softplus", Monotone::softplus)
      .def_static("affine", blamed(Monotone::affine));
  def_staged<Transformed, Real>(m, "Transformed")
      .def("quantile", &Transformed::quantile, tracing)
      .def_static("make", [](nb::object base, const Monotone& function) {
        return Transformed(Law<Real>{std::move(base)}, function, arrive());
      });
}

template <class T>
void def_latent(nb::class_<vi::Model>& c, const char* kind) {
  c.def(kind, [](vi::Model& model, const std::string& name, nb::object prior) {
    return model.latent(name, Law<T>{std::move(prior)}, arrive());
  });
}

void bind_bayesian_model(nb::module_& m) {
  using Body = const std::function<void(Int)>&;
  using Name = const std::string&;
  nb::class_<vi::Model> c(m, "Model");
  def_latent<Real>(c, "latent_Real");
  def_latent<Int>(c, "latent_Int");
  def_latent<Vector>(c, "latent_Vector");
  def_latent<Matrix>(c, "latent_Matrix");
  c.def("latents", [](vi::Model& model, Name name, nb::object prior,
                      int size) { return model.latent(name, Law<Real>{std::move(prior)}, size, arrive()); })
      .def("add_log_prob", &vi::Model::add_log_prob, tracing)
      .def("for_each", [](vi::Model& model, int count, Body body) { model.for_each(count, body, arrive()); })
      .def("for_each", [](vi::Model& model, const Minibatch& rows, Body body) { model.for_each(rows, body, arrive()); })
      .def("sum_out", [](vi::Model& model, nb::object prior,
                         Body body) { model.sum_out(Law<Int>{std::move(prior)}, body, arrive()); })
      .def("record", [](vi::Model& model, Name name, Real x) { model.record(name, x, arrive()); })
      .def("record", [](vi::Model& model, Name name, const Vector& x) { model.record(name, x, arrive()); })
      .def("record", [](vi::Model& model, Name name, const Matrix& x) { model.record(name, x, arrive()); });
}

}  // namespace

void bind_laws(nb::module_& m) {
  nb::class_<DrawOptions>(m, "DrawOptions").def(nb::new_(&draw_options));
  m.def("sample", [](nb::object law, const DrawOptions& options) {
    return as_pair(sample_once({std::move(law)}, options, [](const Value& /*latent*/) {}));
  });
  m.def("importance_sample", [](nb::object target, nb::object proposal, const DrawOptions& options) {
    return importance::sample(Law<Value>{std::move(target)}, Law<Value>{std::move(proposal)}, options, arrive());
  });
  using Group = Real(int, const std::function<Real()>&, Place);
  def<Group>(m, "average", vi::average);
  def<Group>(m, "importance_weighted", vi::importance_weighted);
  m.def("importance_weighted", weigh_continuous);
  bind_compounds(m);
  bind_bayesian_model(m);
}

}  // namespace montegrad::python
