// A group's result R comes with a second form, of the same value, whose gradient varies less. passes::choose_groups
// takes it where that is unbiased.
//
//   Discrete draws    dR + the sum over k of (R - R without member k) * (the scores of member k).
//   A continuous one  the sum over k of w_k * d(log weight k), with the guide's arguments frozen in its density, and
//                     the path through draw k scaled by w_k once more. The w_k are the normalised weights.
#include "montegrad/vi/groups.hpp"

#include <fmt/core.h>

#include <cmath>

#include "host/ir/limits.hpp"
#include "host/ir/matrices.hpp"
#include "host/trace/tracer.hpp"
#include "montegrad/math.hpp"

namespace montegrad {
namespace {

using trace::Id;
using trace::Op;
using trace::Tracer;

class Group {
 public:
  /// `member` gives a value, and may append rows of its own to keep.
  Group(const char* name, int count, const std::function<Real(std::vector<Vector>&)>& member, Place place)
      : t(Tracer::at(place)), number(t.groups++), place_(place) {
    if (count < 1 || count > ir::limits::draws_in_a_group)
      t.fail(fmt::format("{} was asked for {} draws; it must take from 1 to {}. Check the count.", name, count,
                         ir::limits::draws_in_a_group));
    if (t.sampling != ir::none)
      t.fail(fmt::format("{} was called inside a draw(); it must be outside. Call it in the model.", name));
    const trace::Scoped in_group(t.group, number);
    const trace::Scoped keeping(t.keeps_costs, true);
    const auto rows_at = [&](Int /*k*/) {
      const trace::Scoped own(t.totals, {});
      std::vector<Vector> rows;
      const Real value = member(rows);
      if (t.totals.costs != ir::none)
        Tracer::at(place).fail(
            fmt::format("the body of {} adds a cost; it must return all its terms. Add that to its result.", name));
      has_scores = t.totals.scores != ir::none;
      if (has_scores) rows.push_back(t.wrap<Vector>(t.totals.scores));
      rows.push_back(Vector::filled(1, value));
      return rows;
    };
    kept = trace::stack_each(count, rows_at, place);
  }

  const Vector& values() const { return kept.back(); }

  /// `value`, with the gradient of `term` added.
  Real with_term(Real value, Real term) const { return trace::apply<Real>(Op::attach, value, term, Real(1)); }

  Real either(Real plain, Real better) const {
    Tracer::at(place_);
    return t.wrap<Real>(t.b.make(Op::regrouped, {t.node(plain), t.node(better)}, ir::with::group(number)));
  }

  Real with_scores(Real result, const Vector& gains) const {
    return either(result, with_term(result, dot(stop_gradient(gains), kept[kept.size() - 2], place_)));
  }

  Tracer& t;
  int number;
  bool has_scores = false;
  std::vector<Vector> kept;

 private:
  Place place_;
};

Real log_mean_exp(const Vector& x) { return logsumexp(x) - std::log(x.size()); }

Real finite_log_weight(Real log_weight, Place place) {
  const Real checked =
      require(log_weight, abs(log_weight) < HUGE_VAL, log_weight,
              {"vi::importance_weighted: a log weight", "finite", "Keep the guide inside the model's support."}, place);
  Tracer::current().b.edit_symbols().checks.back().rules_out_infinity = true;
  return checked;
}

/// VIMCO. Each baseline is made from the others alone, since subtracting a large weight would leave its rounding.
Real bound_with_scores(const Group& group, Place place) {
  const Vector& log_weights = group.values();
  const int count = log_weights.size();
  const Real bound = log_mean_exp(log_weights);
  if (!group.has_scores || count == 1) return bound;
  ir::Builder& b = group.t.b;
  const Vector frozen = stop_gradient(log_weights);
  const auto without = [&](Int k) {
    const Id is_own = b.make(Op::equal, {ir::counting(b, count), group.t.node(Real(k))});
    const auto replaced = [&](Real own) {
      return group.t.wrap<Vector>(b.select(is_own, group.t.node(own), group.t.node(frozen)));
    };
    return log_mean_exp(replaced(sum(replaced(0)) / (count - 1)));
  };
  return group.with_scores(bound, bound - tabulate(count, without, place));
}

}  // namespace

Real vi::average(int count, const std::function<Real()>& body, Place place) {
  const Group group("vi::average", count, [&](std::vector<Vector>& /*rows*/) { return body(); }, place);
  const Real mean = sum(group.values()) / count;
  return group.has_scores && count > 1 ? group.with_scores(mean, (group.values() - mean) / (count - 1)) : mean;
}

Real vi::importance_weighted(int count, const std::function<Real()>& log_weight, Place place) {
  const auto member = [&](std::vector<Vector>& /*rows*/) { return finite_log_weight(log_weight(), place); };
  return bound_with_scores(Group("vi::importance_weighted", count, member, place), place);
}

Real detail::weigh_draws(int count, const Reweighed& parts, Place place) {
  const ir::Builder& b = Tracer::at(place).b;
  std::size_t draw = 0, sites = 0;
  const auto member = [&](std::vector<Vector>& rows) {
    const auto keep = [&](const Vector& latent) {
      rows.push_back(latent);
      draw = b.symbols().draws.size() - 1;
      sites = b.symbols().sites.size();
    };
    return finite_log_weight(parts.log_weight(keep), place);
  };
  const Group group("vi::importance_weighted", count, member, place);
  Tracer& t = group.t;
  // A second call of log_joint would not repeat any noise of its own.
  if (group.has_scores || b.symbols().draws[draw].discrete || b.symbols().sites.size() > sites)
    return bound_with_scores(group, place);

  t.b.edit_symbols().draws[draw].group = group.number;
  const Real bound = log_mean_exp(group.values());
  const Vector shares = stop_gradient(softmax(group.values()));
  const Matrix latents(count, group.kept[0].size() / count, group.kept[0], place);
  const auto term = [&](Int k) {
    const Vector own = latents[Index(k, place)];
    const Real share = shares[Index(k, place)];
    const auto scaled = trace::apply<Vector>(Op::attach, stop_gradient(own), own, share);
    const Real log_joint = parts.log_joint(scaled);
    const Real log_guide = [&] {
      const trace::Scoped frozen(t.freeze_before, t.node(scaled));
      return parts.log_guide(scaled);
    }();
    return share * finite_log_weight(log_joint - log_guide, place);
  };
  return group.either(bound, group.with_term(stop_gradient(bound), sum(count, term, place)));
}

}  // namespace montegrad
