// Finding NVRTC and cuRAND's headers, in mock installations whose files are links to the real ones.
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "host/backends/cuda/compiler/nvrtc.hpp"
#include "tests/backends/cuda/simulated.hpp"
#include "workloads.hpp"

namespace {

namespace fs = std::filesystem;
using mg::cuda::Compiler;
using mg::cuda::Paths;

// NOLINTBEGIN(concurrency-mt-unsafe)
class Toolkit : public support::OnSimulator {
 protected:
  Toolkit() { fs::create_directories(top); }
  ~Toolkit() override { fs::remove_all(top); }

  /// Installs the library, cuRAND's header and CCCL's in these folders, and expects to find them from `root`.
  void expect_found(const fs::path& root, const fs::path& library, const fs::path& curand, const fs::path& cccl) const {
    SCOPED_TRACE(root);
    for (const fs::path& file : {library / "libnvrtc.so.0", curand / "curand_philox4x32_x.h", cccl / "nv/target"})
      write(file, "");
    fs::create_directories(top / root);
    EXPECT_EQ(mg::cuda::library_candidates({top / root}, "libnvrtc.so.0").at(0), top / library / "libnvrtc.so.0");
    EXPECT_EQ(mg::cuda::curand_include_folders({top / root}), (Paths{top / curand, top / cccl}));
  }
  void write(const fs::path& file, const std::string& text) const {
    fs::create_directories((top / file).parent_path());
    std::ofstream(top / file) << text;
  }
  std::string source() const { return support::on_cpu(small).source(); }

  fs::path top = fs::canonical(testing::TempDir()) / ("montegrad toolkit " + std::to_string(getpid()));
};

TEST_F(Toolkit, IsFoundInEachLayout) {
  expect_found("plain", "plain/lib64", "plain/include", "plain/include/cccl");
  const fs::path target = "conda/targets/x86_64-linux";
  expect_found("conda", "conda/lib", target / "include", target / "include");
  const fs::path twelve = "pip12/lib/python3.11/site-packages/nvidia",
                 thirteen = "pip13/lib/python3.13/site-packages/nvidia";
  for (const fs::path& root : {fs::path("pip12"), twelve.parent_path(), twelve, twelve / "cuda_nvrtc"})
    expect_found(root, twelve / "cuda_nvrtc/lib", twelve / "curand/include", twelve / "cuda_cccl/include");
  expect_found("pip13", thirteen / "cu13/lib", thirteen / "cu13/include", thirteen / "cu13/include");
  expect_found("sdk/cuda/12.9", "sdk/cuda/12.9/lib64", "sdk/math_libs/12.9/include", "sdk/cuda/12.9/include");
  fs::create_directory_symlink(top / "sdk/cuda/12.9", top / "link");
  expect_found("link", "sdk/cuda/12.9/lib64", "sdk/math_libs/12.9/include", "sdk/cuda/12.9/include");
}

TEST_F(Toolkit, VariablesMayListFoldersButNotRelativeOnes) {
  setenv("CUDA_HOME", "/first::.:relative:/second", 1);
  setenv("CUDA_PATH", "", 1);
  const Paths roots = mg::cuda::toolkit_roots();
  EXPECT_EQ(Paths(roots.begin(), roots.begin() + 2), (Paths{"/first", "/second"}));
  EXPECT_TRUE(std::ranges::all_of(roots, &fs::path::is_absolute));
}

TEST_F(Toolkit, NothingIsReadFromTheWorkingDirectory) {
  for (const char* header : {"kernels/cuda/kernel.cuh", "curand_philox4x32_x.h", "nv/target"})
    write(header, "#error planted");
  const fs::path home = fs::current_path();
  fs::current_path(top);
  EXPECT_NO_THROW(Compiler::installed().compile(source(), 90));
  fs::current_path(home);

  // The loader reads its path at the start of a process, and takes an empty entry for the working directory.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const char* path = std::getenv("LD_LIBRARY_PATH");
  const std::string before = path != nullptr ? path : "/nowhere";
  setenv("LD_LIBRARY_PATH", (before + ":").c_str(), 1);
  EXPECT_EXIT(std::_Exit(static_cast<int>(mg::cuda::library_candidates({}, "libnvrtc.so.0").size())),
              testing::ExitedWithCode(0), "");
  setenv("LD_LIBRARY_PATH", before.c_str(), 1);
}

TEST_F(Toolkit, WithoutCurandsHeadersTheKernelStillCompiles) {
  // A runtime-only installation. NVRTC is copied, since the headers beside the file itself would be found.
  const fs::path real = fs::canonical(NVRTC_LIBRARY);
  fs::create_directories(top / "lib");
  fs::copy_file(real, top / "lib" / ("libnvrtc.so." + std::to_string(CUDART_VERSION / 1000)));
  for (const fs::path& file : fs::directory_iterator(real.parent_path())) {
    if (file.filename().string().starts_with("libnvrtc-builtins"))
      fs::create_symlink(file, top / "lib" / file.filename());
  }
  const Compiler bare({top});
  EXPECT_NE(bare.note().find("cuRAND's headers were not found"), std::string::npos);
  EXPECT_EQ(Compiler::installed().note(), "");
  EXPECT_NE(bare.identity(90), Compiler::installed().identity(90));
  EXPECT_TRUE(bare.compile(source(), 90).cubin.starts_with("\177ELF"));
  support::expect_error([&] { bare.compile("#include <curand_philox4x32_x.h>", 90); }, {"open source file"});
}
// NOLINTEND(concurrency-mt-unsafe)

TEST_F(Toolkit, NvrtcsOwnCacheIsOffWhereItHasOne) {
  EXPECT_EQ(std::ranges::count(Compiler::options(12080, 90), "--no-cache"), 0);
  EXPECT_EQ(std::ranges::count(Compiler::options(12090, 90), "--no-cache"), 1);
}

TEST_F(Toolkit, CompilesTheWorkloadsWithNoSpills) {
  for (const bench::Workload& workload : bench::workloads()) {
    const std::string log =
        Compiler::installed().compile(mg::compile(workload.model, {.device = mg::Device::cpu}).source(), 90).log;
    EXPECT_NE(log.find(" 0 bytes spill stores"), std::string::npos) << workload.name << '\n' << log;
  }
  support::expect_error([] { Compiler::installed().compile("not CUDA", 90); }, {"NVRTC failed", "model.cu(1)"});
}

}  // namespace
