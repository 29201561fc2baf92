#include "host/engine/speeds.hpp"

#include <cmath>

#include "host/backends/cuda/speed.hpp"
#include "host/engine/partition.hpp"

namespace montegrad::engine {

namespace {

double threads_for(double seconds, double most) {
  constexpr double seconds_per_thread = 50e-6;
  return std::clamp(seconds / seconds_per_thread, 1.0, most);
}

}  // namespace

Speeds::Speeds(const Build& build, int columns, Sampling sampling)
    : device_(build.device),
      sampling_(sampling),
      width_(build.schedule->symbols().row_width()),
      columns_(std::max(columns, width_)),
      may_pool_(build.schedule->symbols().controls.empty()) {
  constexpr int most_on_gpu = 2000;  // beyond which compiling takes longer than arrays are likely to save
  is_too_long_ = device_ == Device::gpu && std::ranges::count(build.schedule->live, 1) > most_on_gpu;
  const arrays::Sums sums(*build.schedule);
  samples_ = demand_of(*build.schedule, sums, ir::Stage::sample);
  batches_ = demand_of(*build.schedule, sums, ir::Stage::batch);
}

double Speeds::as_lanes(double samples, double batches, int cores) const {
  constexpr double host_seconds = 1e-9;  // for each column of each batch, and each unit of the batch stage's work
  const double on_host = batches * (columns_ + batches_.work / 4) * host_seconds;
  const double work = samples_.work + samples_.copied;
  if (device_ == Device::gpu) {
    namespace speed = cuda::speed;
    return on_host + speed::launch_seconds +
           work * std::max(speed::lone_instruction_seconds, samples / speed::card_instructions_per_second);
  }
  constexpr double lanes = 32, widest = 512, dispatch_seconds = 3e-9, work_seconds = 0.04e-9;
  // Work takes twice as long if it sums across lanes, or goes back over a tile that is too large for the cache.
  constexpr double elements_in_cache = 4096;
  const double tiles = std::ceil(samples / lanes);
  const double waiting =
      samples_.outers + (samples_.elements - samples_.tape > elements_in_cache ? samples_.rereading : 0);
  const double seconds = tiles * lanes * (work + waiting) * work_seconds +
                         std::ceil(samples / widest) * samples_.node_runs * dispatch_seconds;
  return on_host + seconds / threads_for(seconds, std::min<double>(cores, tiles));
}

double Speeds::seconds(Plan plan, const Run& run, int cores) const {
  const Partition partition = Partition::of(run.samples, sampling_, columns_);
  const auto samples = static_cast<double>(partition.samples);
  if (plan == Plan::lanes) return as_lanes(samples, partition.batches(), cores);

  const bool is_pooled = run.is_step && may_pool_, on_gpu = device_ == Device::gpu;
  const backend::ArrayHabits& habits = habits_of(device_);
  const backend::ArrayLengths lengths(samples_, width_, habits);
  const double batches = is_pooled ? 1 : partition.batches(),
               batch = is_pooled ? samples : static_cast<double>(partition.batch());
  const double leaves = std::ceil(samples / std::min(static_cast<double>(lengths.leaf), batch));
  const double tiles = std::ceil(samples / std::min(static_cast<double>(lengths.tile), batch));
  const double side_by_side = on_gpu ? leaves : std::min<double>(leaves, cores);
  const double starts = tiles / side_by_side * samples_.instructions + (on_gpu ? 1 : batches) * batches_.instructions;
  // Outside maps each instruction passes over a whole tile, and waits for memory if that is large.
  constexpr double tile_in_cache = 1 << 18, work_to_wait = 8;
  const double tile = std::min({static_cast<double>(lengths.tile), batch, samples});
  const double stored = samples_.elements - samples_.tape;
  const double work = samples_.work + (!on_gpu && tile * stored > tile_in_cache ? work_to_wait * stored : 0);
  const double working = (samples * work + batches * batches_.work) * habits.work_seconds;
  const double on_host =
      on_gpu && is_pooled ? 0
                          : leaves * columns_ * habits.total_seconds + (on_gpu ? 2 * cuda::speed::launch_seconds : 0);
  return on_host + starts * habits.instruction_seconds + working / (on_gpu ? 1 : threads_for(working, cores));
}

Plan Speeds::better_plan(const Run& run) const {
  // Arrays take a little while to compile, so a run that is over in no time keeps to its lanes.
  constexpr double margin = 3e-6;
  constexpr int cores = 3;
  const double gain = device_ == Device::gpu ? 2 : 1;  // there it is seconds, and the guesses are rougher
  const bool is_faster = gain * seconds(Plan::arrays, run, cores) + margin < seconds(Plan::lanes, run, cores);
  return samples_.fits_as_arrays && !is_too_long_ && is_faster ? Plan::arrays : Plan::lanes;
}

}  // namespace montegrad::engine
