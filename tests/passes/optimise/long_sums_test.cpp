// A sum inside a sample is as accurate with millions of terms as with a thousand.
#include "tests/support/support.hpp"

namespace {

using support::per_sample;

/// Equal terms are the worst case, since their roundings do not cancel. Plain float32 sums of them are out by 1e-5 at a
/// thousand terms, by 1e-4 or more at 20,000, and by percents at ten million.
class LongSums : public support::OnBackend {
 protected:
  void expect_exact(const support::Model& model, const support::Params& params, const std::vector<double>& exact,
                    const mg::CompileOptions& options = {}) const {
    const bool is_reference = GetParam().backend == support::Backend::reference;
    for (const bool as_arrays : {false, true}) {
      if (as_arrays && (is_reference || is_recurrence)) continue;
      const support::OnlyPlan plan(as_arrays ? "arrays" : "lanes");
      const auto all = support::flatten(compile(model, options).estimate({.samples = 8}), params);
      // The totals, and the sums of arrays and of the reference, are plain doubles.
      const bool is_plain = adds_to_totals || as_arrays || is_reference;
      const double tolerance = is_single() ? 6e-6 : is_plain ? 8.0 * n * 0x1p-54 : 2e-14;
      for (std::size_t k = 0; k < exact.size(); ++k)
        EXPECT_NEAR(all.at(k).mean / exact[k], 1, tolerance) << "component " << k << (as_arrays ? " of arrays" : "");
    }
  }
  /// A draw that is all but exactly `a`, so that a sample must carry its adjoint.
  Real drawn() const { return a + 1e-30 * mg::standard_uniform(); }

  const int n = !is_fast() ? 20'000 : is_single() ? 10'000'000 : 1'000'000;
  bool adds_to_totals = false;  // at every step
  bool is_recurrence = false;   // which would take minutes as arrays, and so never runs as them
  const double tenth = 0.1;
  mg::Param<Real> a{"a", 1.0};
};
INSTANTIATE_TEST_SUITE_P(On, LongSums, testing::ValuesIn(support::every_setup()), support::name_of);

TEST_P(LongSums, OfCostsAndTheirAdjoints) {
  const auto term = [&](Real z, Int i) { return square(z + 1e-30 * Real(i)) * tenth; };
  const auto summed = [&] {
    const Real z = drawn();
    return mg::sum(n, [&](Int i) { return term(z, i); });
  };
  expect_exact([&] { return square(summed() / n); }, {a}, {tenth * tenth, 4 * tenth * tenth});
  adds_to_totals = true;
  expect_exact(summed, {a}, {tenth * n, 2 * tenth * n});
  expect_exact([&] { return mg::sum(n, [&](Int) { return a * per_sample(tenth); }); }, {a}, {tenth * n, tenth * n});
}

TEST_P(LongSums, InNestedLoopsThatAreEachShort) {
  for (const int inner : {4, 200, 1000}) {
    const auto model = [&] {
      const Real z = drawn();
      const auto row = [&](Int i, Real before) {
        return mg::fold(inner, before, [&](Int j, Real total) { return total + z * (tenth + 1e-30 * Real(i + j)); });
      };
      return square(mg::fold(n / inner, 0.0, row) / n);
    };
    expect_exact(model, {a}, {tenth * tenth, 2 * tenth * tenth});
  }
}

TEST_P(LongSums, ThatTheUserCarriesAndReads) {
  adds_to_totals = is_recurrence = true;
  using State = std::tuple<Real, Real>;
  const auto area = [&] {
    const Real step = drawn() * tenth;
    const auto advance = [&](Int, State s) { return State(std::get<0>(s) + step, std::get<1>(s) + std::get<0>(s)); };
    return std::get<1>(mg::fold(n, State(0, 0), advance));
  };
  expect_exact(area, {a}, {tenth * n * (n - 1.0) / 2, tenth * n * (n - 1.0) / 2});

  const auto stops = [&] {
    const Real step = drawn() * tenth;
    using Walk = std::tuple<Int, Real>;
    const auto advance = [&](Int i, Walk s) { return Walk(i + 1, std::get<1>(s) + step); };
    return std::get<1>(mg::fold_until(2 * n, Walk(0, 0), [&](Walk s) { return std::get<0>(s) == n; }, advance));
  };
  expect_exact(stops, {a}, {tenth * n, tenth * n});

  const auto in_a_vector = [&] {
    const Real step = per_sample(tenth);
    return a * mg::fold(n, Vector{0, 0}, [&](Int, const Vector& v) { return Vector{v[0] + step, v[1] + 2 * step}; })[1];
  };
  expect_exact(in_a_vector, {a}, {2 * tenth * n, 2 * tenth * n});
}

TEST_P(LongSums, ThatFeedBackOrAreClamped) {
  is_recurrence = true;
  const double rate = 1.0 / n;
  const auto growth = [&] {
    const Real r = drawn() * rate;
    return mg::fold(n, 1.0, [&](Int, Real x) { return x + r * x; });
  };
  const double grown = std::exp(n * std::log1p(rate));
  expect_exact(growth, {a}, {grown, grown / (1 + rate)});
  expect_exact([&] { return mg::fold(n, 0.0, [&, step = drawn() * tenth](Int, Real x) { return max(x + step, 0); }); },
               {a}, {tenth * n, tenth * n});
}

TEST_P(LongSums, KeepSmallValuesExactZerosAndInfinities) {
  const auto decays = [&](Int i, Real x) { return x - select(i < 60, 0.5, 0) * x; };
  expect_exact([&] { return abs(mg::fold(2000, drawn(), decays)); }, {a}, {0x1p-60, 0x1p-60});
  const auto empties = [&](Int i, Real stock) {
    const Real filled = stock + per_sample(tenth);
    return filled - min(filled, select(i % 500 == 499, 1e9, 0));
  };
  expect_exact([&] { return select(mg::fold(2000, 0.0, empties) == 0, a, 5); }, {a}, {1, 1});
  const auto impossible = [&](Int i) { return select(i == 7, -HUGE_VAL, mg::standard_uniform()); };
  expect_exact([&] { return a + exp(mg::sum(2000, impossible)); }, {a}, {1, 1});
}

TEST_P(LongSums, OfTheCreditOfAScoredDraw) {
  // With no baseline, the gradient in the logit is the cost times (x - 1/2), and the cost is 0 unless x is 1.
  adds_to_totals = true;
  const mg::Param logit("logit", 0.0);
  const auto model = [&] {
    const Real x = mg::sample(mg::Bernoulli::from_logit(logit));
    return mg::sum(n, [&](Int i) { return x * (tenth + 1e-30 * Real(i)); });
  };
  const double ones =
      compile([&] { return mg::sample(mg::Bernoulli::from_logit(logit)); }).estimate({.samples = 8}).value().mean;
  expect_exact(model, {logit}, {ones * tenth * n, ones * tenth * n / 2}, {.baseline = mg::Baseline::none});
}

TEST_P(LongSums, IntoTheElementsOfArrays) {
  adds_to_totals = true;
  const mg::Param table("table", {1.0, 1.0});
  const auto by_index = [&](const Vector& values) {
    return mg::sum(n, [&](Int i) { return values[i % 2] * per_sample(tenth); });
  };
  const std::vector exact{tenth * n, tenth * n / 2, tenth * n / 2};
  expect_exact([&] { return by_index(table); }, {table}, exact);
  expect_exact([&] { return by_index(table + 1e-30 * mg::standard_uniform(2)); }, {table}, exact);
}

TEST_P(LongSums, AlongLongArrays) {
  const int size = is_fast() && GetParam().backend == support::Backend::cpu ? 200'000 : 6000;
  const mg::Data tenths("tenths", std::vector<double>(size, tenth));
  const mg::Data column("column", size, 1, std::vector<double>(size, tenth));
  const std::vector exact{tenth * size, tenth * size};
  expect_exact([&] { return sum(abs(tenths * drawn())); }, {a}, exact);
  expect_exact([&] { return dot(tenths, abs(Vector::filled(size, 0) * tenths + drawn())); }, {a}, exact);
  expect_exact([&] { return a * cumsum(tenths * per_sample(1.0))[size - 1]; }, {a}, exact);
  adds_to_totals = true;
  expect_exact([&] { return sum(abs(matvec(column, Vector{drawn()}))); }, {a}, exact);
}

TEST(LongSum, ThatIsUnrolledIsAccurateToo) {
  const auto model = [] {
    const Real term = per_sample(0.1);
    Real total = 0;
    for (int k = 0; k < 100'000; ++k) total += term;
    return square(total);
  };
  EXPECT_NEAR(support::on_cpu(model).estimate({.samples = 8}).value().mean / 1e8, 1, 1e-6);
}

TEST(LongSum, OfOneCostAtEachStepCountsTheStepsThatRan) {
  const mg::Param fee("fee", 0.25);
  const auto model = [&] {
    mg::fold(10, 0, [&](mg::Int /*step*/, mg::Int outer) {
      mg::add_cost(fee);
      const auto step = [&](mg::Int /*step*/, mg::Int count) {
        mg::add_cost(per_sample(2) * fee);
        return count + 1;
      };
      return outer + mg::fold(6, 0, step) + mg::fold_until(9, 0, [](mg::Int count) { return count == 5; }, step);
    });
    return Real(0);
  };
  const support::OnlyPlan plan("lanes");
  const mg::Estimate e = support::on_cpu(model).estimate({.samples = 8});
  EXPECT_EQ(e.grad(fee).mean, 10 * (1 + 2 * (6 + 5)));
  EXPECT_EQ(e.value().mean, 0.25 * e.grad(fee).mean);
}

TEST(LongSum, OfALikelihoodHasTheRightGradientAtTenMillionRows) {
  constexpr int rows = 10'000'000;
  std::vector<double> labels(rows);
  for (int i = 0; i < rows; ++i) labels[i] = i < rows / 10 * 3 ? 1 : 0;
  const mg::Data y("y", labels);
  const mg::Param mu("mu", -0.847);
  const auto model = [&] {
    const Real z = mg::sample(mg::Normal(mu, 1e-6));
    return mg::sum(rows, [&](Int i) { return mg::Bernoulli::from_logit(z).log_prob(y[i]); });
  };
  // The rows are sorted, so the running sum climbs to two million before it falls back. Allow 5e-6 of that.
  const mg::Statistic got = support::on_cpu(model).estimate({.samples = 64}).grad(mu);
  EXPECT_NEAR(got.mean, rows * (0.3 - 1 / (1 + std::exp(0.847))), 5 * got.std_error + 10);
}

}  // namespace
