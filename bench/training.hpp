// Few samples, much data, large networks: the training models of bench/peers/workloads.md, at any size.
#pragma once

#include "workloads.hpp"

namespace bench {

/// How a sum over the rows of the data is written. The last three take `minibatch` of them in each step.
enum class Spelling : std::uint8_t { loop, matvec, minibatch, uniform_int, data_set };
enum class Link : std::uint8_t { logistic, poisson };

Workload regression(Link link, int rows, int columns, Spelling spelling = Spelling::loop, int minibatch = 0);
/// The logistic likelihood at a parameter, with no draws.
Workload likelihood(int rows, int columns);
Workload hierarchy(int groups, int rows);
Workload autoencoder(int images, int pixels, int hidden, int latents);
Workload policy_network(int hidden, int steps);

/// The data is large, so it is made only when it is wanted.
struct Training {
  std::string name;
  std::vector<std::uint64_t> samples;
  std::function<Workload()> make;
};
std::vector<Training> trainings();

/// Models whose time could grow faster than their size, and a size for each.
struct Growing {
  std::string name;
  int size;
  std::uint64_t samples;
  Workload (*make)(int);
};
std::vector<Growing> growing();

}  // namespace bench
