// Noise, at the same addresses as on every other back end.
#include "host/backends/cpu/arrays/pieces.hpp"
#include "host/backends/cpu/arrays/steps.hpp"
#include "kernels/philox.hpp"
#include "kernels/sobol.hpp"

namespace montegrad::cpu {
namespace {

namespace simd = kernels::simd;
namespace dim = arrays::dim;
using kernels::Packing;
using kernels::u64;

/// Quads whose streams, addresses and places in the result are evenly spaced. Of each, `count` values are wanted, from
/// place `first` on.
template <class Real>
struct QuadRun {
  u64 stream, stream_step, address, address_step;
  Real* to;
  Size to_step, quads, first, count;
};

/// Gathers quads until there are enough for the vector routine, and then hands out their values.
template <class Real>
class QuadQueue {
 public:
  /// `step` is the distance in the result between the values of one quad.
  QuadQueue(simd::Draw draw, u64 seed, Size step) : draw_(draw), seed_(seed), step_(step) {}

  void add(QuadRun<Real> run) {
    for (Size left = run.quads; left > 0; left -= run.quads) {
      run.quads = std::min(left, simd::Quads::size - size_);
      runs_[runs_size_++] = run;
      for (Size i = 0; i < run.quads; ++i, run.stream += run.stream_step, run.address += run.address_step) {
        quads_.streams[size_ + i] = run.stream;
        quads_.addresses[size_ + i] = run.address;
      }
      size_ += run.quads;
      if (size_ == simd::Quads::size) flush();
      if (left > run.quads) run.to += run.quads * run.to_step;
    }
  }

  void flush() {
    draw_(seed_, quads_, static_cast<int>(size_));
    const auto* values = reinterpret_cast<const Real*>(quads_.values);
    for (const QuadRun<Real>& run : std::span(runs_).first(runs_size_)) {
      for (Size k = 0; k < run.count; ++k) {
        const Real* from = values + (run.first + k) * simd::Quads::size;
        Real* to = run.to + k * step_;
        for (Size i = 0, quads = run.quads, apart = run.to_step; i < quads; ++i) to[i * apart] = from[i];
      }
      values += run.quads;
    }
    size_ = runs_size_ = 0;
  }

 private:
  simd::Quads quads_;
  std::array<QuadRun<Real>, simd::Quads::size> runs_;
  simd::Draw draw_;
  u64 seed_;
  Size step_, size_ = 0, runs_size_ = 0;
};

/// A line is what quads are packed along: one step's elements, or all the steps.
template <class Real>
class NoiseStep {
 public:
  NoiseStep(const Resolved& r, ir::NoiseSite site)
      : at_(r.addresses),
        views_(r.views),
        extent_(r.instruction.extent),
        site_(std::move(site)),
        along_(site_.packing == Packing::steps ? dim::step : dim::element),
        draw_(simd::quads_routine(sizeof(Real) == 8, site_.normal)) {}

  void operator()(const Frame& frame) const {
    constexpr double cycles_per_value = 5;
    constexpr Size piece = 256;
    const Size length = extent_[along_], pieces = (length + piece - 1) / piece,
               lines = along_ == dim::step ? 1 : extent_[dim::step];
    share_out(frame, lines * pieces, cycles_per_value * static_cast<double>(arrays::count_of(extent_)),
              [&](Size first, Size last, const Workspace& /*own*/) {
                QuadQueue<Real> queue(draw_, frame.slice->seed, views_[0].strides[along_]);
                for (; first < last; ++first)
                  add_line(frame, queue, first / pieces, first % pieces * piece,
                           std::min((first % pieces + 1) * piece, length));
                queue.flush();
              });
  }

 private:
  /// The quads of the first sample from place `at` of a line on: one, or with `many`, all that are whole.
  QuadRun<Real> run_from(const Frame& frame, Size line, Size at, Size end, bool many) const {
    const Size step = along_ == dim::step ? at : line, apart = views_[0].strides[along_];
    u64 address = site_.base + (along_ == dim::step ? 0 : at / 4), address_step = 1;
    Size first = 0, most = end - at;
    for (std::size_t k = 0; k < site_.strides.size(); ++k) {
      const Size pace = views_[k + 1].strides[dim::step], index = at_[k + 1].first(frame) + step * pace;
      const bool is_packed = along_ == dim::step && k + 1 == site_.strides.size();
      address += site_.strides[k] * (is_packed ? index / 4 : index);
      if (is_packed) first = index % 4, address_step = site_.strides[k], most = pace == 1 ? most : 1;
    }
    Real* to = reinterpret_cast<Real*>(at_[0](frame)) + line * views_[0].strides[dim::step] + at * apart;
    const Size count = std::min(4 - first, most);
    return {0, 0, address, address_step, to, 4 * apart, many && count == 4 ? most / 4 : 1, first, count};
  }

  void add_line(const Frame& frame, QuadQueue<Real>& queue, Size line, Size at, Size end) const {
    const Size samples = extent_[dim::sample], apart = views_[0].strides[dim::sample];
    const bool goes_by_samples = samples >= 8 && site_.packing != Packing::samples;
    while (at < end) {
      const QuadRun<Real> first = run_from(frame, line, at, end, !goes_by_samples);
      at += first.quads * first.count;
      if (goes_by_samples)
        queue.add({frame.first_sample, 1, first.address, 0, first.to, apart, samples, first.first, first.count});
      for (Size sample = 0; !goes_by_samples && sample < samples; ++sample) {
        QuadRun<Real> run = first;
        run.stream = stream_of(site_.packing, *frame.slice, frame.first_sample + sample);
        run.to += sample * apart;
        if (site_.packing == Packing::samples) run.first = kernels::place_in_quad(frame.first_sample + sample);
        queue.add(run);
      }
    }
  }

  std::vector<Address> at_;
  std::vector<arrays::View> views_;
  arrays::Shape extent_;
  ir::NoiseSite site_;
  int along_;
  simd::Draw draw_;
};

template <class Real, class Int>
Step plan_sobol_of(const Resolved& r) {
  const std::vector<arrays::View> views{r.views[0], r.views[2], {.strides = {1, 0, 0, 0}}, {.strides = {0, 0, 1, 0}}};
  return [pieces = Pieces(axes_of(r.instruction.extent, views, 2), 256, 256), at = r.addresses,
          two_scrambles = r.instruction.site == 2](const Frame& frame) {
    auto* to = reinterpret_cast<Real*>(at[0](frame));
    const auto* directions = reinterpret_cast<const Int*>(at[1](frame));
    const auto* dimensions = reinterpret_cast<const Int*>(at[2](frame));
    share_out(frame, pieces.count(), 60 * static_cast<double>(pieces.points()),
              [&](Size first, Size last, const Workspace& /*own*/) {
                pieces.for_each_point(first, last, [&](const Offsets& o) {
                  to[o[0]] = kernels::sobol_uniform<Real>(kernels::philox, *frame.slice, frame.first_sample + o[2],
                                                          two_scrambles, directions,
                                                          static_cast<int>(dimensions[o[1]] + o[3]));
                });
              });
  };
}

}  // namespace

Step plan_noise(const Resolved& r, const ir::NoiseSite& site) {
  return r.addresses[0].is_wide() ? Step(NoiseStep<double>(r, site)) : Step(NoiseStep<float>(r, site));
}

Step plan_sobol(const Resolved& r) {
  return r.addresses[0].is_wide() ? plan_sobol_of<double, std::int64_t>(r) : plan_sobol_of<float, std::int32_t>(r);
}

}  // namespace montegrad::cpu
