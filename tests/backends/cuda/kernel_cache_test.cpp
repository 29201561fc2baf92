#include "host/backends/cuda/compiler/kernel_cache.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

namespace {

namespace fs = std::filesystem;
namespace mg = montegrad;

class Cache : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder); }
  std::string get(mg::cuda::KernelCache& cache, const std::string& identity) {
    return *cache.get(identity, [&] { return ++compiled, "cubin of " + identity; });
  }
  std::string get_in_new_process(const std::string& identity) {
    mg::cuda::KernelCache cache(folder, limit);
    return get(cache, identity);
  }

  fs::path folder = fs::path(testing::TempDir()) / ("montegrad-cache-" + std::to_string(getpid()));
  int compiled = 0;
  std::uintmax_t limit = 1 << 20;
};

TEST_F(Cache, CompilesEachKernelOnce) {
  EXPECT_EQ(get_in_new_process("a"), "cubin of a");
  EXPECT_EQ(get_in_new_process("../b"), "cubin of ../b");
  EXPECT_EQ(get_in_new_process("a"), "cubin of a");
  EXPECT_EQ(compiled, 2);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 2);
}

TEST_F(Cache, DamageIsAMissAndIsRepaired) {
  get_in_new_process("a");
  const fs::path entry = fs::directory_iterator(folder)->path();
  const std::vector<std::function<void()>> damages{[&] { fs::resize_file(entry, 0); },
                                                   [&] { fs::resize_file(entry, 35); },
                                                   [&] { std::ofstream(entry, std::ios::app) << 'x'; }};
  for (const auto& damage : damages) {
    compiled = 0;
    damage();
    EXPECT_EQ(get_in_new_process("a"), "cubin of a");
    EXPECT_EQ(get_in_new_process("a"), "cubin of a");
    EXPECT_EQ(compiled, 1);
  }
}

TEST_F(Cache, AFolderThatCannotBeMadeLeavesTheOneInMemory) {
  std::ofstream(folder) << "a file is in the way";
  mg::cuda::KernelCache cache(folder / "kernels", limit);
  EXPECT_EQ(get(cache, "a"), "cubin of a");
  EXPECT_EQ(get(cache, "a"), "cubin of a");
  EXPECT_EQ(compiled, 1);
}

TEST_F(Cache, TheFolderDropsWhatWasUsedLongestAgoAndNothingElse) {
  limit = 130;  // three entries
  get_in_new_process("a");
  std::ofstream(folder / "notes.kernel") << std::string(1000, 'x');
  for (const char* identity : {"b", "c", "a", "d", "a", "c", "d"}) get_in_new_process(identity);
  EXPECT_EQ(compiled, 4);
  get_in_new_process("b");
  EXPECT_EQ(compiled, 5);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 4);
  EXPECT_TRUE(fs::exists(folder / "notes.kernel"));
}

TEST_F(Cache, SoDoesTheMemory) {
  mg::cuda::KernelCache cache({}, 20);  // two entries
  for (const char* identity : {"a", "b", "a", "c", "a"}) get(cache, identity);
  EXPECT_EQ(compiled, 3);
  get(cache, "b");
  EXPECT_EQ(compiled, 4);
}

}  // namespace
