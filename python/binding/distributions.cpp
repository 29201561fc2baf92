// The built-in distributions, each with the members that it has in C++.
#include "python/binding/traced.hpp"

namespace montegrad::python {
namespace {

template <class D>
using Form = detail::InLatentForm<D>;

template <class D>
void def_drawing(nb::class_<D>& c) {
  using Latent = decltype(std::declval<Form<D>>().draw());
  using Drawn = decltype(std::declval<Form<D>>().value_of(std::declval<Latent&>()));
  using Argument = std::conditional_t<std::is_same_v<Drawn, Int>, Real, Drawn>;
  c.attr("latent") = nb::type<Latent>();
  c.attr("draws") = nb::type<Drawn>();
  c.def("draw_latent", blamed(+[](const D& d) { return Form<D>{d}.draw(); }));
  c.def("from_latent", blamed(+[](const D& d, Latent latent) { return Form<D>{d}.value_of(latent); }));
  c.def("latent_log_prob", blamed(+[](const D& d, Latent latent) { return Form<D>{d}.log_prob(latent); }));
  c.def("log_prob", blamed(+[](const D& d, const Argument& x) { return d.log_prob(x); }));
}

template <class D>
nb::class_<D> def_family(nb::module_& m) {
  nb::class_<D> c(m, std::string(D::name).c_str());
  def_drawing(c);
  c.def("support", blamed(+[](const D& d) -> Support { return d.support(); }));
  if constexpr (requires(const D& d) { d.event_size(); }) c.def("event_size", &D::event_size);
  if constexpr (requires(const D& d) { d.entropy(); }) c.def("entropy", &D::entropy, tracing);
  if constexpr (requires(const D& d) { kl_divergence(d, d); })
    c.def("kl_divergence", blamed(+[](const D& p, const D& q) { return kl_divergence(p, q); }));
  if constexpr (requires(const D& d, Real x) { d.cdf(x); }) {
    for (const auto& [name, member] : {std::pair("cdf", &D::cdf),
                                       {"log_cdf", &D::log_cdf},
                                       {"log_survival", &D::log_survival},
                                       {"quantile", &D::quantile}})
      c.def(name, member, tracing);
  }
  return c;
}

template <class D, class... Args>
nb::class_<D> def_made_from(nb::module_& m) {
  return def_family<D>(m).def_static("make", [](const Args&... args) { return D(args..., arrive()); });
}

}  // namespace

void bind_distributions(nb::module_& m) {
  nb::class_<Support>(m, "Support")
      .def(nb::new_([](Real low, Real high, bool discrete, int outcomes, int joint) {
        return Support{low, high, discrete, outcomes, static_cast<Support::Joint>(joint)};
      }))
      .def("fields", [](const Support& s) {
        return std::tuple(s.low, s.high, s.discrete, s.outcomes, static_cast<int>(s.joint));
      });

  def_made_from<Beta, Real, Real>(m);
  def_made_from<Cauchy, Real, Real>(m);
  def_made_from<DiagonalNormal, Vector, Vector>(m);
  def_made_from<Dirichlet, Vector>(m);
  def_made_from<Exponential, Real>(m);
  def_made_from<Gamma, Real, Real>(m);
  def_made_from<Gumbel, Real, Real>(m);
  def_made_from<HalfCauchy, Real>(m);
  def_made_from<HalfNormal, Real>(m);
  def_made_from<InverseGamma, Real, Real>(m);
  def_made_from<Laplace, Real, Real>(m);
  def_made_from<LKJCholesky, int, Real>(m);
  def_made_from<LogNormal, Real, Real>(m);
  def_made_from<Logistic, Real, Real>(m);
  def_made_from<MultivariateNormal, Vector, Matrix>(m);
  def_made_from<Normal, Real, Real>(m);
  def_made_from<OrderedLogistic, Real, Vector>(m);
  def_made_from<Poisson, Real>(m).def_static("from_log_rate", blamed(Poisson::from_log_rate));
  def_made_from<StudentT, Real, Real, Real>(m);
  def_made_from<TanhNormal, Real, Real>(m);
  def_made_from<TruncatedNormal, Real, Real, Real, Real>(m);
  def_made_from<Uniform, Real, Real>(m);
  def_made_from<UniformInt, int>(m);
  def_made_from<VonMises, Real, Real>(m);
  def_made_from<Weibull, Real, Real>(m);

  const auto by_chance = [&]<class D>(std::type_identity<D>) {
    def_family<D>(m).def_static("from_prob", blamed(D::from_prob)).def_static("from_logit", blamed(D::from_logit));
  };
  by_chance(std::type_identity<Bernoulli>());
  by_chance(std::type_identity<Binomial>());
  by_chance(std::type_identity<Geometric>());
  by_chance(std::type_identity<NegativeBinomial>());
  const auto by_chances = [&]<class D>(std::type_identity<D>) {
    def_family<D>(m).def_static("from_probs", blamed(D::from_probs)).def_static("from_logits", blamed(D::from_logits));
  };
  by_chances(std::type_identity<Categorical>());
  by_chances(std::type_identity<Multinomial>());
  def_family<RelaxedBernoulli>(m).def_static("from_logit", blamed(RelaxedBernoulli::from_logit));
  def_family<RelaxedCategorical>(m).def_static("from_logits", blamed(RelaxedCategorical::from_logits));
}

}  // namespace montegrad::python
