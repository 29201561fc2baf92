#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

namespace montegrad::cuda {

/// Compiled kernels, in memory and in a folder. Each holds at most `max_bytes`, and drops what was used longest ago.
/// A damaged entry or a folder that cannot be used is only a miss.
class KernelCache {
 public:
  /// With an empty path, in memory alone.
  KernelCache(std::filesystem::path folder, std::uintmax_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  /// `identity` is all that decides the result of `compile`.
  std::shared_ptr<const std::string> get(const std::string& identity, const std::function<std::string()>& compile);

 private:
  std::filesystem::path folder_;
  std::uintmax_t max_bytes_;
  std::mutex mutex_;
  std::list<std::pair<std::string, std::shared_ptr<const std::string>>> loaded_;  // by key, latest first
};

/// From the process's cache, in MONTEGRAD_CACHE_DIR or else the user's cache folder.
std::shared_ptr<const std::string> cached_cubin(const std::string& source, int architecture);

}  // namespace montegrad::cuda
