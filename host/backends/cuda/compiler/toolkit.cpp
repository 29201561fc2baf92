#include "host/backends/cuda/compiler/toolkit.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <string_view>

namespace montegrad::cuda {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

void extend(Paths& paths, const Paths& more) { paths.insert(paths.end(), more.begin(), more.end()); }

Paths children_of(const fs::path& folder, std::string_view prefix = "") {
  Paths children;
  std::error_code error;
  for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator(); next.increment(error)) {
    if (next->path().filename().string().starts_with(prefix)) children.push_back(next->path());
  }
  std::ranges::sort(children);
  return children;
}

/// The folders in or beside a root that have a `lib` or an `include` of their own.
Paths packages_of(const fs::path& link) {
  std::error_code missing;
  const fs::path root = fs::canonical(link, missing);
  if (missing) return {};
  // NVIDIA's HPC SDK keeps cuRAND in a tree like that of the compiler.
  fs::path math_libraries;
  for (const fs::path& part : root) math_libraries /= part == "cuda" ? "math_libs" : part;
  Paths packages;
  for (const fs::path& tree : {root, math_libraries}) {
    packages.push_back(tree);
    extend(packages, children_of(tree / "targets"));  // conda-forge, and NVIDIA's own installers
  }
  // pip puts each package, or from CUDA 13 on all of them, in a folder under site-packages/nvidia.
  Paths sites{root, root.parent_path(), root.parent_path().parent_path()};
  for (const fs::path& python : children_of(root / "lib", "python"))
    extend(sites, {python / "site-packages", python / "dist-packages"});
  for (const fs::path& site : sites) {
    const fs::path nvidia = site / "nvidia";
    const bool is_related = site.string().starts_with(root.string()) || nvidia == root || nvidia == root.parent_path();
    if (is_related) extend(packages, children_of(nvidia));
  }
  return packages;
}

/// Every copy of `file` under one of these subfolders of a package, as the folder that it is in.
Paths folders_with(const fs::path& file, const Paths& roots, const Paths& subfolders) {
  Paths found;
  for (const fs::path& root : roots) {
    for (const fs::path& package : packages_of(root)) {
      for (const fs::path& subfolder : subfolders) {
        if (is_there(package / subfolder / file)) found.push_back(package / subfolder);
      }
    }
  }
  return found;
}

/// Where the loader looks for a bare name, before and after its cache. An empty entry in LD_LIBRARY_PATH shows as ".".
Paths loader_folders() {
  Paths folders;
  Dl_info self{};
  void* handle = nullptr;
  Dl_serinfo size{};
  if (dladdr1(reinterpret_cast<void*>(&loader_folders), &self, &handle, RTLD_DL_LINKMAP) == 0 ||
      dlinfo(handle, RTLD_DI_SERINFOSIZE, &size) != 0)
    return {"."};
  std::vector<Dl_serinfo> storage(size.dls_size / sizeof(Dl_serinfo) + 1, size);
  if (dlinfo(handle, RTLD_DI_SERINFO, storage.data()) != 0) return {"."};
  const Dl_serpath* entry = storage[0].dls_serpath;
  for (unsigned k = 0; k < size.dls_cnt; ++k) folders.emplace_back(entry[k].dls_name);
  return folders;
}

}  // namespace

Paths paths_in(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): the library never changes it
  std::istringstream list(value != nullptr ? value : "");
  Paths paths;
  for (std::string entry; std::getline(list, entry, ':');) {
    if (entry.starts_with('/')) paths.emplace_back(entry);
  }
  return paths;
}

Paths toolkit_roots() {
  Paths roots = paths_in("CUDA_HOME");
  extend(roots, paths_in("CUDA_PATH"));
  // In a Python package, the folder above this code is where pip put NVIDIA's too.
  if (Dl_info self{}; dladdr(reinterpret_cast<void*>(&toolkit_roots), &self) != 0) {
    const fs::path above = fs::path(self.dli_fname).parent_path().parent_path();
    if (above.is_absolute() && is_there(above / "nvidia")) roots.push_back(above);
  }
  roots.emplace_back(MONTEGRAD_CUDA_ROOT);
  for (const char* variable : {"CONDA_PREFIX", "VIRTUAL_ENV", "PYTHONPATH"}) extend(roots, paths_in(variable));
  for (const fs::path& programs : paths_in("PATH")) {
    if (is_there(programs / "nvcc") || is_there(programs / "python3")) roots.push_back(programs / "..");
  }
  for (const fs::path& home : paths_in("HOME")) roots.push_back(home / ".local");
  extend(roots, {"/usr/local/cuda", "/usr/local"});
  return roots;
}

Paths library_candidates(const Paths& roots, const std::string& file) {
  Paths candidates = folders_with(file, roots, {"lib64", "lib"});
  const Paths searched = loader_folders();
  std::ranges::copy_if(searched, std::back_inserter(candidates),
                       [&](const fs::path& folder) { return folder.is_absolute() && is_there(folder / file); });
  for (fs::path& folder : candidates) folder /= file;
  if (std::ranges::all_of(searched, &fs::path::is_absolute)) candidates.emplace_back(file);
  return candidates;
}

Paths curand_include_folders(const Paths& roots) {
  Paths folders;
  for (const char* header : {"curand_philox4x32_x.h", "nv/target"}) {
    const Paths found = folders_with(header, roots, {"include", "include/cccl"});
    if (found.empty()) return {};
    folders.push_back(found.front());
  }
  return folders;
}

}  // namespace montegrad::cuda
