#include "host/distributed/on_machine.hpp"

#include <algorithm>
#include <thread>

#include "host/backends/cpu/threads.hpp"
#include "host/backends/cuda/runtime/gpu.hpp"
#include "host/engine/engines.hpp"

namespace montegrad::detail {

OnMachine compile_on_machine(const std::function<void()>& model, CompileOptions options, int rank, int ranks,
                             bool allows_threads) {
  const bool may_use_gpu = options.device == Device::automatic || options.device == Device::gpu;
  if (may_use_gpu && !options.gpu_index) options.gpu_index = cuda::gpu_in_turn(rank);
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  OnMachine made{detail::compile(model, options), std::clamp(cores / ranks, 1, cpu::default_threads())};
  if (!allows_threads && std::exchange(made.threads, 1) > 1) {
    Access::engines(made.program)
        ->notes.emplace_back(
            "MPI was started for a single thread, so on the CPU this rank uses one. Call MPI_Init_thread with "
            "MPI_THREAD_FUNNELED.");
  }
  return made;
}

}  // namespace montegrad::detail
