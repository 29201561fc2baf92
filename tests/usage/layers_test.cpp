// Includes run one way. docs/architecture.md describes the layers.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;

/// Beside its own headers, what the files in each folder may include. A folder names only those before it.
const std::vector<std::pair<std::string, std::vector<std::string>>> layers{
    {"montegrad/", {}},
    {"kernels/", {}},
    {"kernels/cuda/", {"kernels/"}},
    {"kernels/simd/", {"kernels/"}},
    {"host/distributions/", {"montegrad/"}},
    {"host/common/", {"montegrad/"}},
    {"host/files/", {"montegrad/"}},
    {"host/ir/", {"montegrad/", "kernels/"}},
    {"host/interpreter/", {"kernels/", "host/ir/"}},
    {"host/trace/", {"montegrad/", "host/common/", "host/ir/"}},
    {"host/passes/analysis/", {"kernels/", "host/ir/"}},
    {"host/passes/checks/", {"host/ir/", "host/passes/analysis/"}},
    {"host/passes/logs/", {"host/ir/", "host/passes/analysis/"}},
    {"host/passes/estimators/", {"montegrad/", "host/ir/", "host/passes/analysis/"}},
    {"host/passes/jumps/", {"host/ir/", "host/passes/analysis/"}},
    {"host/passes/results/", {"host/ir/", "host/passes/analysis/"}},
    {"host/passes/sampling/", {"kernels/", "host/ir/", "host/passes/analysis/"}},
    {"host/passes/autodiff/", {"host/ir/", "host/passes/analysis/", "host/passes/estimators/"}},
    {"host/passes/optimise/", {"host/ir/", "host/passes/analysis/"}},
    {"host/passes/",
     {"montegrad/", "host/passes/checks/", "host/passes/estimators/", "host/passes/sampling/", "host/passes/autodiff/",
      "host/passes/optimise/", "host/passes/logs/", "host/passes/jumps/", "host/ir/"}},
    {"host/arrays/", {"kernels/", "host/ir/"}},
    {"host/backends/", {"kernels/", "host/ir/"}},
    {"host/backends/reference/", {"host/ir/", "host/interpreter/", "host/backends/"}},
    {"host/backends/cpu/tiles/", {"kernels/simd/", "host/ir/"}},
    {"host/backends/cpu/native/", {"host/ir/", "host/backends/cpu/tiles/"}},
    {"host/backends/cpu/",
     {"kernels/simd/", "host/ir/", "host/backends/", "host/backends/cpu/tiles/", "host/backends/cpu/native/"}},
    {"host/backends/arrays/", {"host/ir/", "host/arrays/", "host/backends/"}},
    {"host/backends/cpu/arrays/",
     {"kernels/", "kernels/simd/", "host/arrays/", "host/backends/cpu/tiles/", "host/backends/cpu/"}},
    {"host/backends/cuda/codegen/", {"kernels/", "kernels/cuda/", "host/ir/"}},
    {"host/backends/cuda/compiler/", {"montegrad/", "host/common/"}},
    {"host/backends/cuda/runtime/",
     {"montegrad/", "kernels/cuda/", "host/backends/cuda/codegen/", "host/backends/cuda/compiler/"}},
    {"host/backends/cuda/arrays/",
     {"kernels/cuda/", "host/arrays/", "host/backends/cuda/codegen/", "host/backends/cuda/runtime/"}},
    {"host/backends/cuda/",
     {"kernels/cuda/", "host/ir/", "host/backends/", "host/backends/cuda/codegen/", "host/backends/cuda/runtime/"}},
    {"host/statistics/", {"montegrad/", "kernels/simd/", "host/common/", "host/ir/", "host/trace/"}},
    {"host/engine/",
     {"montegrad/",
      "kernels/simd/",
      "host/common/",
      "host/ir/",
      "host/interpreter/",
      "host/trace/",
      "host/passes/",
      "host/passes/analysis/",
      "host/passes/estimators/",
      "host/passes/optimise/",
      "host/passes/results/",
      "host/backends/",
      "host/backends/reference/",
      "host/backends/cpu/",
      "host/backends/cuda/",
      "host/backends/cuda/codegen/",
      "host/backends/cuda/runtime/",
      "host/backends/arrays/",
      "host/backends/cpu/arrays/",
      "host/backends/cuda/arrays/",
      "host/statistics/"}},
    {"host/composite/",
     {"host/ir/", "host/trace/", "host/passes/estimators/", "host/passes/results/", "host/statistics/",
      "host/engine/"}},
    {"host/solver/", {"montegrad/", "host/common/", "host/ir/", "host/statistics/"}},
    {"host/programs/",
     {"montegrad/", "kernels/", "host/common/", "host/ir/", "host/passes/estimators/", "host/backends/cuda/runtime/",
      "host/engine/", "host/composite/"}},
    {"host/train/",
     {"montegrad/", "kernels/", "kernels/cuda/", "kernels/simd/", "host/common/", "host/backends/cpu/",
      "host/backends/cuda/arrays/", "host/statistics/", "host/engine/", "host/composite/", "host/programs/",
      "host/files/"}},
    {"host/vi/",
     {"montegrad/", "host/common/", "host/distributions/", "host/files/", "host/ir/", "host/trace/", "host/programs/",
      "host/train/"}},
    {"host/distributed/", {"montegrad/", "host/statistics/", "host/engine/", "host/composite/", "host/programs/"}},
    {"host/distributed/ranks/",
     {"montegrad/", "host/common/", "host/backends/cpu/", "host/backends/cuda/runtime/", "host/engine/", "host/train/",
      "host/vi/", "host/distributed/"}},
    {"host/distributed/mpi/", {"montegrad/", "host/common/", "host/distributed/ranks/"}},
};

auto find_layer(const std::string& folder) {
  return std::ranges::find_if(layers, [&](const auto& layer) { return layer.first == folder; });
}

std::string folder_of(const fs::path& file) {
  const std::string folder = (file.parent_path() / "").string();
  return folder.starts_with("montegrad/") || folder.starts_with("include/") ? "montegrad/" : folder;
}

TEST(Layers, HaveNoCycle) {
  for (auto layer = layers.begin(); layer != layers.end(); ++layer) {
    for (const std::string& used : layer->second) EXPECT_TRUE(find_layer(used) < layer) << layer->first << used;
  }
}

TEST(Layers, IncludeOnlyWhatIsBelowThem) {
  int checked = 0;
  for (const char* top : {"include", "kernels", "host"}) {
    for (const auto& entry : fs::recursive_directory_iterator(fs::path(SOURCE_DIR) / top)) {
      const fs::path& file = entry.path();
      if (fs::is_directory(file) || file.extension() == ".cmake") continue;
      const auto layer = find_layer(folder_of(file.lexically_relative(SOURCE_DIR)));
      ASSERT_TRUE(layer != layers.end()) << file << " is in a new folder: add it to the layers.";
      std::ifstream source(file);
      for (std::string line; std::getline(source, line);) {
        const std::string directive = "#include \"";
        if (!line.starts_with(directive)) continue;
        const std::string used = folder_of(line.substr(directive.size()));
        EXPECT_TRUE(used == layer->first || std::ranges::count(layer->second, used) > 0) << file << ": " << line;
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 300);
}

}  // namespace
