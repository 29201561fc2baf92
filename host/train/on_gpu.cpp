// Steps go in bursts. After each, the host reads their values and stores the parameters, so that other threads see them
// move. A step that fails leaves a fault on the GPU, which stops it and all later ones from changing anything.
#include "host/train/on_gpu.hpp"

#include <bit>
#include <chrono>

#include "host/backends/cuda/arrays/machine.hpp"
#include "host/common/heartbeat.hpp"
#include "host/engine/engines.hpp"
#include "host/programs/seeds.hpp"
#include "kernels/cuda/array_launch.hpp"

namespace montegrad::detail {
namespace {

using arrays::Size;
using kernels::cuda::Moving;

class GpuSteps {
 public:
  GpuSteps(Engine& engine, cuda::ArrayMachine& machine, const OptimizerState& optimizer,
           const std::vector<std::size_t>& moving, double direction)
      : engine_(engine),
        machine_(machine),
        optimizer_(optimizer),
        steps_before_(optimizer.moments.empty() ? 0 : optimizer.moments.begin()->second.steps),
        whole_(engine.current()),
        width_(engine.build().schedule->symbols().row_width()),
        leaves_(static_cast<int>(std::bit_ceil((whole_.samples + whole_.grain.leaf - 1) / whole_.grain.leaf))),
        log_step_(1 + static_cast<Size>(whole_.samples) + kernels::max_group),
        kernels_(machine.gpu().load("#include \"kernels/cuda/step.cuh\"\n",
                                    {"montegrad_check_step", "montegrad_take_step"})) {
    const arrays::Lowering& lowering = engine.build().arrays->stages().lowering();
    const Size rows = leaves_ == 1 ? 1 : 1 + leaves_ + kernels::cuda::spare_rows(leaves_);
    totals_ = zeros(rows * width_ + lowering.results);
    double* results = totals_.get() + rows * width_;
    launch_ = {.totals = totals_.get(),
               .results = results,
               .total_count = width_,
               .result_count = static_cast<int>(lowering.results),
               .fault = machine.fault()};
    call_ = {.weight = 1 / static_cast<double>(whole_.samples), .totals = totals_.get(), .results = results};

    const ResultLayout& layout = engine.reporter().layout();
    std::vector<Gradient::Part> gradients(layout.parameters.size());
    for (std::size_t k = 0; k < lowering.outputs.size(); ++k) {
      const auto [is_total, first, length] = lowering.outputs[k];
      const Gradient::Part part{(is_total ? totals_.get() : results) + first, is_total ? call_.weight : 1};
      if (const int parameter = engine.reporter().parameter_of_output()[k]; parameter != ir::none)
        gradients[parameter] = part;
      if (engine.build().outputs[k].kind == passes::Output::Kind::value)
        launch_.value = part.values, launch_.value_scale = part.scale;
    }
    for (const std::size_t place : moving) {
      const auto& [param, first, is_critic] = layout.parameters[place];
      const int input = engine.number_of(*param);
      table_.push_back({machine.input(input), gradients[place].values, gradients[place].scale,
                        is_critic ? -1 : direction, coordinate_of(param->bounds), launch_.elements});
      params_.push_back(param);
      changed_ |= ir::bit_of_input(input);
      launch_.elements += param->size;
    }
    moments_ = zeros(2 * Size{launch_.elements});
    for (std::size_t k = 0; k < params_.size() && steps_before_ > 0; ++k) {
      const OptimizerState::Moments& m = optimizer.moments.at(params_[k]);
      for (const auto& [moment, first] : {std::pair(&m.first, 0), {&m.second, launch_.elements}}) {
        machine.gpu().upload(reinterpret_cast<std::byte*>(moments_.get() + first + table_[k].first),
                             std::as_bytes(std::span(*moment)), nullptr);
      }
    }
    on_gpu_ = machine.gpu().allocate(table_.size() * sizeof(Moving));
    machine.gpu().upload(on_gpu_.get(), std::as_bytes(std::span(table_)), nullptr);
    launch_.moving = reinterpret_cast<const Moving*>(on_gpu_.get());
    launch_.parameters = static_cast<int>(table_.size());
    launch_.moments = moments_.get();
  }

  /// Appends the values of the steps that it took, and says whether that was all of them. The engine has been started.
  bool take(std::span<const double> scales, std::uint64_t& seed, std::vector<Statistic>& values) {
    const Size logged = 1 + std::ssize(scales) * log_step_;
    double* log = machine_.reserve(log_, logged);
    machine_.gpu().fill({reinterpret_cast<std::byte*>(log), sizeof(double)}, std::byte{0}, nullptr);
    launch_.steps_taken = log;
    engine_.forget_parameters();  // the GPU's no longer match the host's
    for (Size k = 0; k < std::ssize(scales); ++k) {
      seed = next_seed(seed);
      launch_.rule = optimizer_.rule(static_cast<int>(steps_before_ + std::ssize(values) + k + 1), 1, scales[k]);
      launch_.logged_value = log + 1 + k * log_step_;
      launch_step(slice_of(seed), k == 0 ? 0 : changed_, launch_.logged_value + 1);
    }
    const std::span<const double> read = machine_.download(log_, logged);
    static_cast<void>(machine_.take_fault());
    const auto taken = static_cast<Size>(read[0]);
    for (Size k = 0; k < taken; ++k) values.push_back(value_of(read.subspan(1 + k * log_step_, log_step_)));
    std::vector<std::shared_ptr<std::vector<double>>> stepped;
    for (std::size_t k = 0; k < params_.size(); ++k)
      machine_.gpu().download(*stepped.emplace_back(std::make_shared<std::vector<double>>(params_[k]->size)),
                              table_[k].values, nullptr);
    for (std::size_t k = 0; k < params_.size(); ++k) params_[k]->store(stepped[k]);
    return taken == std::ssize(scales);
  }

  void hand_over(OptimizerState& optimizer, int steps) {
    for (std::size_t k = 0; k < params_.size(); ++k) {
      OptimizerState::Moments& m = optimizer.moments[params_[k]] = {
          std::vector<double>(params_[k]->size), std::vector<double>(params_[k]->size), steps_before_ + steps};
      machine_.gpu().download(m.first, moments_.get() + table_[k].first, nullptr);
      machine_.gpu().download(m.second, moments_.get() + launch_.elements + table_[k].first, nullptr);
    }
  }

 private:
  std::shared_ptr<double> zeros(Size count) {
    const std::size_t bytes = (count + 1) * sizeof(double);
    const cuda::Buffer memory = machine_.gpu().allocate(bytes);
    machine_.gpu().fill({memory.get(), bytes}, std::byte{0}, nullptr);
    return std::reinterpret_pointer_cast<double>(memory);
  }

  kernels::Slice slice_of(std::uint64_t seed) const { return whole_.slice(seed, 0, whole_.samples, whole_.grain.leaf); }

  void launch_step(const kernels::Slice& slice, std::uint64_t changed, double* costs) {
    backend::ArrayExecutable& arrays = *engine_.build().arrays;
    arrays.stages().run_stage(changed, 1);
    double* rows = totals_.get() + (leaves_ == 1 ? 0 : width_);
    arrays.start(slice, 1, rows, width_, costs);
    // This is the tree by which the host would join them. The rows past the last leaf stay zero.
    if (leaves_ > 1)
      machine_.gpu().reduce(
          kernels::cuda::RowSums{rows, width_, leaves_, 1, width_, totals_.get(), rows + Size{leaves_} * width_},
          nullptr);
    arrays.stages().batch_stage(call_);
    constexpr unsigned block = kernels::cuda::array_block;
    const void* arguments[] = {&launch_};
    const unsigned threads[] = {static_cast<unsigned>(std::max({launch_.elements, width_, launch_.result_count})),
                                static_cast<unsigned>(launch_.elements)};
    for (const int k : {0, 1})
      machine_.gpu().launch(kernels_[k], {(threads[k] + block - 1) / block, 1, block}, arguments, nullptr);
  }

  /// From the value's mean, and then each sample's cost.
  Statistic value_of(std::span<const double> logged) const {
    const Size columns = whole_.cost_columns();
    std::vector<double> rows(leaves_ * columns);
    backend::add_batch_costs(slice_of(0), logged.subspan(1), rows.data(), columns);
    for (Size apart = columns; apart < std::ssize(rows); apart *= 2) {
      for (Size first = 0; first < std::ssize(rows); first += 2 * apart) {
        for (Size k = first; k < first + columns; ++k) rows[k] += rows[k + apart];
      }
    }
    return engine::pooled_value(logged[0], rows, whole_);
  }

  Engine& engine_;
  cuda::ArrayMachine& machine_;
  const OptimizerState& optimizer_;
  int steps_before_;
  engine::Partition whole_;
  int width_, leaves_;
  Size log_step_;
  std::vector<cuda::Function> kernels_;
  std::shared_ptr<double> totals_, moments_;  // the joined row, the leaves' rows, spare ones and the results
  arrays::Memory log_;                        // the steps taken, and then each one's value and costs
  std::vector<Moving> table_;
  cuda::Buffer on_gpu_;
  std::vector<std::shared_ptr<InputState>> params_;
  std::uint64_t changed_ = 0;
  kernels::cuda::StepLaunch launch_{};
  arrays::Call call_;
};

/// One rule serves all the parameters, so they must have taken as many steps.
bool are_in_step(const OptimizerState& optimizer, const ResultLayout& layout) {
  if (optimizer.moments.empty()) return true;
  const int steps = optimizer.moments.begin()->second.steps;
  return std::ranges::all_of(optimizer.moving(layout), [&](std::size_t place) {
    const auto found = optimizer.moments.find(layout.parameters[place].state);
    return found != optimizer.moments.end() && found->second.steps == steps;
  });
}

/// Starts the engine for a step, and returns it, if the step can stay on a GPU. The ordinary path reports any error.
Engine* start_on_gpu(Engines& engines, const RunOptions& options, const OptimizerState& optimizer) try {
  Engine& engine = engines.for_run({options.samples, true});
  const engine::Partition whole = engine.partition({options.samples, true});
  if (engine.build().device != Device::gpu || !whole.is_pooled || engine.build().hooks.average_input != ir::none ||
      whole.slice(0, 0, whole.samples, whole.grain.leaf).end < whole.samples ||
      optimizer.moving(engine.reporter().layout()).empty() || !are_in_step(optimizer, engine.reporter().layout()))
    return nullptr;
  engine.start(whole, engine.read_inputs(whole), {.threads = options.threads});
  return &engine;
} catch (const Error&) {
  return nullptr;
}

}  // namespace

GpuHistory take_steps_on_gpu(const Program& program, const RunOptions& options, int most, double direction,
                             const std::function<std::optional<double>(int)>& scale_of, OptimizerState& optimizer) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::duration<double> short_wait = 2 * Heartbeat::period;
  constexpr std::uint64_t most_logged = 1 << 21;
  const int longest_burst = static_cast<int>(std::clamp<std::uint64_t>(most_logged / (options.samples | 1), 1, 4096));
  Engines& engines = *Access::engines(program);
  GpuHistory taken;
  std::vector<Statistic>& values = taken.values;
  if (Access::composite(program) || engines.main().reporter().layout().value_only) return taken;
  std::optional<GpuSteps> steps;
  std::uint64_t seed = options.seed;
  const auto may_stay = [&] {
    const Engine::Turn turn(engines.main());
    return start_on_gpu(engines, options, optimizer) != nullptr;
  };
  if (most < 2 || program.device() != Device::gpu || !may_stay()) return taken;
  const auto is_interrupted = [&](std::size_t more_steps) {
    Heartbeat::count(more_steps * options.samples, more_steps);
    try {
      Heartbeat::beat();
    } catch (...) {
      taken.interruption = std::current_exception();
    }
    return taken.interruption != nullptr;
  };

  for (int burst = 16;;) {
    std::vector<double> scales;
    for (int step = static_cast<int>(values.size());
         step + 1 < most && std::ssize(scales) < std::min(burst, longest_burst); ++step) {
      const std::optional<double> scale = scale_of(step);
      if (!scale) break;
      scales.push_back(*scale);
    }
    const Engine::Turn turn(engines.main());
    Engine* engine = scales.empty() ? nullptr : start_on_gpu(engines, options, optimizer);
    if (engine != nullptr && !steps) {
      steps.emplace(*engine, dynamic_cast<cuda::ArrayMachine&>(engine->build().arrays->stages().machine()), optimizer,
                    optimizer.moving(engine->reporter().layout()), direction);
    }
    const Clock::time_point started = Clock::now();
    if (engine == nullptr || !steps || !steps->take(scales, seed, values) || is_interrupted(scales.size())) {
      if (steps) steps->hand_over(optimizer, static_cast<int>(values.size()));
      return taken;
    }
    const double growth = std::min(short_wait / (Clock::now() - started), 16.0);
    burst = std::clamp(static_cast<int>(growth * burst), 1, longest_burst);
  }
}

}  // namespace montegrad::detail
