// An entry is a file named by the hash of its identity. It holds a checksum of that name and the cubin, then the cubin.
#include "host/backends/cuda/compiler/kernel_cache.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <random>
#include <sstream>

#include "host/backends/cuda/compiler/nvrtc.hpp"
#include "host/common/hash.hpp"
#include "montegrad/error.hpp"

namespace montegrad::cuda {
namespace {

namespace fs = std::filesystem;

std::string checksum(const fs::path& file, const std::string& cubin) { return hash(file.filename().string() + cubin); }

std::optional<std::string> read_entry(const fs::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  const std::string entry = std::move(bytes).str();
  const std::size_t header = hash("").size();
  if (entry.size() <= header || !entry.starts_with(checksum(file, entry.substr(header)))) return std::nullopt;
  return entry.substr(header);
}

/// Published by a rename, so that another process never reads half an entry.
void write_entry(const fs::path& file, const std::string& cubin) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  const fs::path partial = file.string() + "." + std::to_string(std::random_device()());
  if (std::ofstream(partial, std::ios::binary) << checksum(file, cubin) << cubin << std::flush)
    fs::rename(partial, file, error);
  fs::remove(partial, error);
  fs::last_write_time(file, fs::file_time_type::clock::now(), error);  // the file system's own clock is coarser
}

/// The folder may be the user's own, so nothing else in it is touched. Entries left half written count too.
bool is_entry(const fs::path& file) {
  const std::string name = file.filename().string();
  return name.find_first_not_of("0123456789abcdef") == hash("").size() && name.find(".kernel") == hash("").size();
}

void trim_folder(const fs::path& folder, std::uintmax_t max_bytes) {
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  std::error_code error, gone;
  for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator(); next.increment(error)) {
    if (is_entry(next->path())) entries.emplace_back(next->last_write_time(gone), next->path());
  }
  std::ranges::sort(entries, std::greater());
  std::uintmax_t kept = 0;
  for (const auto& [time, file] : entries) {
    const std::uintmax_t bytes = fs::file_size(file, gone);
    if (gone) continue;
    kept += bytes;
    if (kept > max_bytes) fs::remove(file, gone);
  }
}

fs::path default_folder() {
  const char* chosen = std::getenv("MONTEGRAD_CACHE_DIR");  // NOLINT(concurrency-mt-unsafe)
  if (chosen != nullptr && (*chosen == '\0' || *chosen == '/')) return chosen;
  for (const auto& [variable, below] : {std::pair("XDG_CACHE_HOME", "montegrad"), {"HOME", ".cache/montegrad"}}) {
    if (const Paths found = paths_in(variable); !found.empty()) return found[0] / below;
  }
  return {};
}

std::uintmax_t default_limit() {
  const char* chosen = std::getenv("MONTEGRAD_CACHE_MIB");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view text = chosen != nullptr && *chosen != '\0' ? chosen : "256";
  std::uint32_t mebibytes = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), mebibytes);
  if (error != std::errc() || end != text.end())
    throw Error("MONTEGRAD_CACHE_MIB is \"" + std::string(text) + "\"; it must be a whole number. The default is 256.");
  return std::uintmax_t{mebibytes} << 20;
}

}  // namespace

std::shared_ptr<const std::string> KernelCache::get(const std::string& identity,
                                                    const std::function<std::string()>& compile) {
  const std::string key = hash(identity);
  const fs::path file = folder_ / (key + ".kernel");
  std::error_code absent;
  if (!folder_.empty()) fs::last_write_time(file, fs::file_time_type::clock::now(), absent);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = std::ranges::find(loaded_, key, &decltype(loaded_)::value_type::first);
        found != loaded_.end()) {
      loaded_.splice(loaded_.begin(), loaded_, found);
      return found->second;
    }
  }
  std::optional<std::string> cubin = folder_.empty() ? std::nullopt : read_entry(file);
  if (!cubin) {
    cubin = compile();
    if (!folder_.empty()) {
      write_entry(file, *cubin);
      trim_folder(folder_, max_bytes_);
    }
  }
  auto made = std::make_shared<const std::string>(*std::move(cubin));
  const std::scoped_lock lock(mutex_);
  loaded_.emplace_front(key, made);
  std::uintmax_t kept = 0;
  std::erase_if(loaded_, [&](const auto& entry) { return (kept += entry.second->size()) > max_bytes_; });
  return made;
}

std::shared_ptr<const std::string> cached_cubin(const std::string& source, int architecture) {
  static KernelCache cache(default_folder(), default_limit());
  const Compiler& compiler = Compiler::installed();
  return cache.get(compiler.identity(architecture) + source,
                   [&] { return compiler.compile(source, architecture).cubin; });
}

}  // namespace montegrad::cuda
