// What runs array programs: a CPU or a GPU.
#pragma once

#include <span>
#include <string>

#include "host/arrays/program.hpp"
#include "kernels/slice.hpp"

namespace montegrad::arrays {

/// Runs a program `copies` times, perhaps side by side. Its pointers are in the machine's memory.
struct Call {
  kernels::Slice slice{.end = 1, .segment = 1};
  kernels::u64 first_sample = 0;
  double weight = 1;
  double *totals = nullptr, *results = nullptr;

  int copies = 1;
  Size sample_step = 0, totals_step = 0, results_step = 0;  // from one copy to the next

  // These change only how threads are used.
  int threads = 0;
  bool has_long_instructions = true;
};

/// Doubles on the machine, and where they are downloaded to. On a CPU those are the same.
struct Memory {
  std::shared_ptr<double> on_machine, on_host;
  Size count = 0;
};

/// A program on a machine, which must outlive it.
class Loaded {
 public:
  Loaded() = default;
  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;
  virtual ~Loaded() = default;

  /// It may return before the work is done. Work is done in the order that it was asked for.
  virtual void run(const Call& call) = 0;
};

/// Its programs share their inputs and, by number, their kept buffers.
class Machine {
 public:
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  virtual ~Machine() = default;

  virtual std::string name() const = 0;
  virtual std::unique_ptr<Loaded> load(const Program& program) = 0;
  /// The values must last until the input is set again.
  virtual void set_input(int number, std::span<const double> values) = 0;
  /// Where a kept buffer of doubles is.
  virtual const double* kept(int buffer) = 0;

  virtual Memory allocate(Size count) = 0;
  /// Replaces it if it is too small.
  double* reserve(Memory& memory, Size count) {
    if (count > memory.count || memory.count == 0) {
      memory = {};
      memory = allocate(std::max<Size>(count, 1));
    }
    return memory.on_machine.get();
  }
  /// For programs to read until the next upload, while the values last.
  virtual double* upload(std::span<const double> values) = 0;
  /// Waits for the work, and returns the first `count` numbers.
  virtual std::span<double> download(const Memory& memory, Size count) = 0;
  /// Waits likewise, and returns the least key of the checks that have failed since it was last asked.
  virtual kernels::u64 take_fault() = 0;
};

}  // namespace montegrad::arrays
