#include "host/backends/cuda/arrays/machine.hpp"

#include <bit>
#include <stdexcept>

#include "host/backends/cuda/arrays/kernels.hpp"
#include "kernels/cuda/array_launch.hpp"

namespace montegrad::cuda {

class ArrayMachine::Kernels : public arrays::Loaded {
 public:
  Kernels(ArrayMachine& machine, ArrayKernels written)
      : machine_(machine), launches_(std::move(written.launches)), scratch_bytes_(written.scratch_bytes) {
    Gpu& gpu = machine.gpu();
    if (!written.names.empty()) functions_ = gpu.load(written.source, written.names);
    machine.reserve_bytes(machine.kept_, written.kept_bytes);  // which is the same for every program
    if (written.constants.empty()) return;
    constants_ = gpu.allocate(written.constants.size());
    gpu.upload(constants_.get(), written.constants, nullptr);
  }

  void run(const arrays::Call& call) override {
    constexpr Size most_rows = 65535;  // of a grid
    const auto budget =
        static_cast<Size>(std::min<std::uint64_t>(machine_.gpu().card().memory / 8, std::uint64_t{2} << 30));
    const Size at_once = std::clamp<Size>(budget / (scratch_bytes_ + 1), 1, std::min<Size>(call.copies, most_rows));
    const auto chars = [](std::byte* memory) { return reinterpret_cast<char*>(memory); };
    for (Size first = 0; first < call.copies; first += at_once) {
      kernels::cuda::ArrayLaunch launch{
          .slice = call.slice,
          .first_sample = call.first_sample + first * call.sample_step,
          .weight = call.weight,
          .sample_step = call.sample_step,
          .totals_step = call.totals_step,
          .results_step = call.results_step,
          .scratch_step = scratch_bytes_,
          .totals = call.totals + first * call.totals_step,
          .results = call.results + first * call.results_step,
          .scratch = chars(machine_.reserve_bytes(machine_.scratch_, at_once * scratch_bytes_)),
          .inputs = chars(machine_.inputs_.get()),
          .kept = chars(machine_.kept_.memory.get()),
          .constants = chars(constants_.get()),
          .fault = machine_.fault()};
      launch_all(launches_, launch, static_cast<unsigned>(std::min(at_once, call.copies - first)), 0);
    }
  }

 private:
  void launch_all(const std::vector<Launching>& launches, kernels::cuda::ArrayLaunch& launch, unsigned copies,
                  int depth) {
    for (const Launching& next : launches) {
      if (next.kernel != ir::none) {
        const void* arguments[] = {&launch};
        machine_.gpu().launch(functions_[next.kernel],
                              {static_cast<unsigned>(next.blocks), copies, kernels::cuda::array_block}, arguments,
                              nullptr);
        continue;
      }
      for (int& step = launch.steps[depth] = 0; step < next.steps; ++step)
        launch_all(next.body, launch, copies, depth + 1);
    }
  }

  ArrayMachine& machine_;
  std::vector<Launching> launches_;
  Size scratch_bytes_;
  std::vector<Function> functions_;
  Buffer constants_;
};

ArrayMachine::ArrayMachine(const ir::Symbols& symbols, std::unique_ptr<Gpu> gpu)
    : symbols_(symbols),
      gpu_(std::move(gpu)),
      input_places_(place_inputs(symbols)),
      inputs_(gpu_->allocate(input_places_.back() + 1)),
      fault_(ArrayMachine::allocate(1)) {}

std::unique_ptr<arrays::Loaded> ArrayMachine::load(const arrays::Program& program) {
  gpu_->wait(nullptr);  // the caller may be about to drop other programs
  return std::make_unique<Kernels>(*this, ArrayKernels(program, symbols_));
}

void ArrayMachine::set_input(int number, std::span<const double> values) {
  gpu_->upload(reinterpret_cast<std::byte*>(input(number)), std::as_bytes(values), nullptr);
}

const double* ArrayMachine::kept(int /*buffer*/) {
  throw std::logic_error("montegrad cannot read a GPU's arrays from the host");
}

std::byte* ArrayMachine::reserve_bytes(Growing& buffer, Size bytes) {
  if (bytes > buffer.bytes) {
    gpu_->wait(nullptr);
    buffer = {};
    buffer = {gpu_->allocate(bytes), bytes};
  }
  return buffer.memory.get();
}

arrays::Memory ArrayMachine::allocate(Size count) {
  const std::size_t bytes = count * sizeof(double);
  const Buffer on_machine = gpu_->allocate(bytes);
  gpu_->fill({on_machine.get(), bytes}, std::byte{0}, nullptr);
  return {std::reinterpret_pointer_cast<double>(on_machine),
          std::reinterpret_pointer_cast<double>(gpu_->allocate_on_host(bytes)), count};
}

double* ArrayMachine::upload(std::span<const double> values) {
  std::byte* to = reserve_bytes(uploaded_, static_cast<Size>(values.size_bytes()));
  if (!values.empty()) gpu_->upload(to, std::as_bytes(values), nullptr);
  return reinterpret_cast<double*>(to);
}

std::span<double> ArrayMachine::download(const arrays::Memory& memory, Size count) {
  const std::span<double> to(memory.on_host.get(), count);
  gpu_->download(to, memory.on_machine.get(), nullptr);
  return to;
}

kernels::u64 ArrayMachine::take_fault() {
  *fault_.on_host = 0;  // a simulator that only counts launches copies nothing
  const auto found = std::bit_cast<kernels::u64>(download(fault_, 1)[0]);
  if (found != 0) gpu_->fill({reinterpret_cast<std::byte*>(fault()), sizeof found}, std::byte{0}, nullptr);
  return kernels::no_fault - found;
}

}  // namespace montegrad::cuda
