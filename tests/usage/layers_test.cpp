// Includes run one way. docs/architecture.md describes the layers.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;

/// Beside its own headers, what the files in each folder may include.
const std::map<std::string, std::vector<std::string>> allowed{
    {"montegrad/", {}},
    {"kernels/", {}},
    {"kernels/cuda/", {"kernels/long_sum", "kernels/philox", "kernels/ops", "kernels/slice", "kernels/sobol"}},
    {"kernels/simd/",
     {"kernels/long_sum", "kernels/ops", "kernels/slice", "kernels/sobol", "kernels/noise", "kernels/philox"}},
    {"host/", {"montegrad/", "kernels/slice", "host/ir/"}},
    {"host/ir/", {"montegrad/", "kernels/long_sum", "kernels/ops", "kernels/slice", "kernels/noise"}},
    {"host/trace/", {"montegrad/", "host/access", "host/ir/"}},
    {"host/distributions/", {"montegrad/"}},
    {"host/gradient/", {"montegrad/", "kernels/long_sum", "kernels/sobol", "host/ir/"}},
    {"host/cpu/", {"kernels/simd/", "host/backend", "host/ir/"}},
    {"host/cuda/", {"montegrad/", "kernels/long_sum", "kernels/cuda/", "host/backend", "host/hash", "host/ir/"}},
    {"host/reference/", {"kernels/philox", "kernels/sobol", "host/backend", "host/ir/"}},
    {"host/run/",
     {"montegrad/", "kernels/simd/batches", "kernels/philox", "kernels/slice", "host/access", "host/backend",
      "host/hash", "host/ir/", "host/trace/", "host/gradient/", "host/cpu/", "host/cuda/", "host/reference/"}},
    {"host/train/", {"montegrad/", "host/access", "host/run/"}},
    {"host/mpi/", {"montegrad/", "host/access", "host/run/"}},
};

TEST(Layers, IncludeOnlyWhatIsBelowThem) {
  int checked = 0;
  for (const char* top : {"include", "kernels", "host"}) {
    for (const auto& entry : fs::recursive_directory_iterator(fs::path(SOURCE_DIR) / top)) {
      const fs::path& file = entry.path();
      if (fs::is_directory(file) || file.extension() == ".cmake") continue;
      const std::string folder = std::string(top) == "include"
                                     ? "montegrad/"
                                     : (file.parent_path() / "").lexically_relative(SOURCE_DIR).string();
      std::ifstream source(file);
      for (std::string line; std::getline(source, line);) {
        const std::string directive = "#include \"";
        if (!line.starts_with(directive)) continue;
        const std::string header = line.substr(directive.size());
        const auto covers = [&](const std::string& prefix) { return header.starts_with(prefix); };
        const bool is_own =
            folder == "montegrad/" ? covers(folder) : (fs::path(header).parent_path() / "").string() == folder;
        EXPECT_TRUE(is_own || std::ranges::any_of(allowed.at(folder), covers)) << file << ": " << line;
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 300);
}

}  // namespace
