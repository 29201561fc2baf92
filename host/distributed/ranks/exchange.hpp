// The one collective that everything is built from. A rank that has failed takes part all the same, with its error in
// place of its message, which is why no rank is left waiting.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace montegrad::ranks {

/// A way to the other processes of a run, for one call: through MPI itself, or through mpi4py.
struct Link {
  int rank = 0, ranks = 1;
  /// Every rank's bytes, by rank.
  std::function<std::vector<std::string>(const std::string&)> gather;
};

/// Every rank's result of `work`, by rank. If it threw on any, this throws the same Error on all, but a
/// ForeignException stays itself on its own rank.
std::vector<std::string> exchange(const Link& link, const std::function<std::string()>& work);

}  // namespace montegrad::ranks
