#pragma once

#include "host/arrays/machine.hpp"
#include "host/backends/cuda/runtime/gpu.hpp"

namespace montegrad::cuda {

/// Array programs on a GPU. All its work goes on one stream, and only downloads wait for it.
class ArrayMachine : public arrays::Machine {
 public:
  /// `symbols` must outlive it.
  ArrayMachine(const ir::Symbols& symbols, std::unique_ptr<Gpu> gpu);

  std::string name() const override { return "gpu (" + gpu_->card().name + ")"; }
  std::unique_ptr<arrays::Loaded> load(const arrays::Program& program) override;
  void set_input(int number, std::span<const double> values) override;
  const double* kept(int buffer) override;
  /// It starts as zeros.
  arrays::Memory allocate(arrays::Size count) override;
  double* upload(std::span<const double> values) override;
  std::span<double> download(const arrays::Memory& memory, arrays::Size count) override;
  kernels::u64 take_fault() override;

  Gpu& gpu() { return *gpu_; }
  double* input(int number) { return reinterpret_cast<double*>(inputs_.get() + input_places_[number]); }
  kernels::u64* fault() const { return reinterpret_cast<kernels::u64*>(fault_.on_machine.get()); }

 private:
  class Kernels;
  struct Growing {
    Buffer memory;
    arrays::Size bytes = 0;
  };
  std::byte* reserve_bytes(Growing& buffer, arrays::Size bytes);

  const ir::Symbols& symbols_;
  std::unique_ptr<Gpu> gpu_;
  std::vector<arrays::Size> input_places_;
  Buffer inputs_;
  Growing kept_, scratch_, uploaded_;
  arrays::Memory fault_;
};

}  // namespace montegrad::cuda
