// One program on many processes, whatever carries their messages. Every call is collective.
#pragma once

#include "host/distributed/ranks/exchange.hpp"
#include "montegrad/trainer.hpp"
#include "montegrad/vi/fit.hpp"

namespace montegrad::ranks {

using Connect = std::function<Link()>;

/// A process among those of its communicator that share its machine.
struct Neighbours {
  int rank = 0, ranks = 1;
  bool allows_threads = true;
};

struct Joined {
  Program local;
  Connect connect;
  int threads = 0;
};

// montegrad::mpi, which calls these, is a library of its own.
MONTEGRAD_API Joined compile(const Connect& connect, const Neighbours& neighbours, const std::function<void()>& model,
                             const CompileOptions& options);
MONTEGRAD_API Estimate estimate(const Joined& program, const RunOptions& options);
MONTEGRAD_API History train(const Joined& program, const TrainOptions& options, Goal goal);
MONTEGRAD_API Trainer trainer(const Joined& program, const TrainOptions& options, Goal goal);
MONTEGRAD_API vi::Fit fit(const Connect& connect, const Neighbours& neighbours,
                          const std::function<void(vi::Model&)>& model, const vi::FitOptions& options, Place place);

}  // namespace montegrad::ranks
