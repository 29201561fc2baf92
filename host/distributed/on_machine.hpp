// What montegrad::mpi, which is a library of its own, needs of this one.
#pragma once

#include "montegrad/program.hpp"

namespace montegrad::detail {

struct OnMachine {
  Program program;
  int threads;
};

/// Compiles for process `rank` of the `ranks` that share this machine's GPUs and cores.
MONTEGRAD_API OnMachine compile_on_machine(const std::function<void()>& model, CompileOptions options, int rank,
                                           int ranks, bool allows_threads);

}  // namespace montegrad::detail
