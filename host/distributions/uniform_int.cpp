#include "montegrad/distributions/uniform_int.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

namespace {

constexpr int max_count = 1 << 30;

Tails tails_of(Real below, Real above) {
  return Tails::from_smaller(below < above, log(min(below, above) / (below + above)));
}

Int scaled_uniform(int count) { return to_int(standard_uniform() * count); }

}  // namespace

UniformInt::UniformInt(int count, Place place) : count_(count), place_(place) {
  if (count >= 1 && count <= max_count) return;
  throw Error(place.text() + ": UniformInt: count is " + std::to_string(count) +
              "; it must be from 1 to 2^30. Check the size of the data.");
}

Real UniformInt::entropy() const { return log(Real(count_)); }
Real UniformInt::latent_log_prob(Int /*latent*/) const { return -entropy(); }
Real UniformInt::log_prob(Real x) const {
  return restrict_to_support(is_count(x, place_) && x <= count_ - 1, -entropy(), place_);
}

Int UniformInt::draw_latent() const {
  constexpr int finest_in_float32 = 1 << 10;
  if (count_ <= finest_in_float32 || !is_single()) return max(min(scaled_uniform(count_), count_ - 1), 0);
  // One float32 uniform would favour some rows over others. Two give 30 even bits, and rejection keeps them even.
  constexpr int half = 1 << 15;
  const int per_row = max_count / count_;
  const Int bits = fold_until(
      64, Int(max_count), [&](Int x) { return x < per_row * count_; },
      [&](Int, Int) {
        const Int high = scaled_uniform(half);
        return high * half + scaled_uniform(half);
      });
  return max(min(bits / per_row, count_ - 1), 0);
}

MONTEGRAD_COUNT_TAILS(UniformInt, count_ - 1, tails_of(k + 1, count_ - 1 - k))

}  // namespace montegrad
