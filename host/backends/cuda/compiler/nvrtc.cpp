// NVRTC is loaded on first use, so that a machine that runs only on its CPU needs no CUDA libraries. cuRAND's header
// may not be redistributed, so it is found at run time too.
#include "host/backends/cuda/compiler/nvrtc.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fmt/core.h>
#include <nvrtc.h>

#include <algorithm>

#include "montegrad/error.hpp"

namespace montegrad::cuda {

namespace fs = std::filesystem;

struct Compiler::Api {
  fs::path file;
  void* library;

  template <class Function>
  Function find(const char* name) const {
    void* symbol = dlsym(library, name);
    if (symbol == nullptr) throw Error(fmt::format("NVRTC has no {}. Install the CUDA toolkit, 12.8 or later.", name));
    return reinterpret_cast<Function>(symbol);
  }
#define MONTEGRAD_IMPORT(name) decltype(&nvrtc##name) name = find<decltype(&nvrtc##name)>("nvrtc" #name)
  MONTEGRAD_IMPORT(Version);
  MONTEGRAD_IMPORT(GetErrorString);
  MONTEGRAD_IMPORT(GetNumSupportedArchs);
  MONTEGRAD_IMPORT(GetSupportedArchs);
  MONTEGRAD_IMPORT(CreateProgram);
  MONTEGRAD_IMPORT(DestroyProgram);
  MONTEGRAD_IMPORT(CompileProgram);
  MONTEGRAD_IMPORT(GetProgramLogSize);
  MONTEGRAD_IMPORT(GetProgramLog);
  MONTEGRAD_IMPORT(GetCUBINSize);
  MONTEGRAD_IMPORT(GetCUBIN);

  int version() const {
    int major = 0, minor = 0;
    check(Version(&major, &minor));
    return 1000 * major + 10 * minor;
  }
  std::string version_text() const { return fmt::format("{}.{}", version() / 1000, version() % 1000 / 10); }

  fs::path folder() const {
    Dl_info loaded{};
    dladdr(reinterpret_cast<void*>(Version), &loaded);
    return fs::canonical(loaded.dli_fname).parent_path();
  }

  void check(nvrtcResult status, const std::string& log = "") const {
    if (status == NVRTC_SUCCESS) return;
    throw Error(fmt::format("NVRTC failed with {}. Device::cpu does not need it.\n{}", GetErrorString(status), log));
  }
};

Compiler::Compiler(const Paths& roots) {
  constexpr int major = CUDART_VERSION / 1000;
  const std::string name = fmt::format("libnvrtc.so.{}", major);
  std::string tried;
  for (const fs::path& root : roots) tried.append(" ").append(root.string());
  for (const fs::path& file : library_candidates(roots, name)) {
    if (void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
      api_ = std::make_shared<const Api>(Api{file, library});
      break;
    }
    tried.append("\n").append(dlerror());  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread
  }
  if (!api_) {
    throw Error(
        fmt::format("The GPU needs NVRTC, {}, which was not found. Set CUDA_HOME to the absolute path of a CUDA {} "
                    "toolkit. Tried:{}",
                    name, major, tried));
  }

  // NVRTC opens its built-ins by bare name, and so searches the loader's path unless they are loaded.
  Paths near = roots;
  near.insert(near.begin(), api_->folder().parent_path());
  const std::string builtins = "libnvrtc-builtins.so." + api_->version_text();
  const auto opens = [](const fs::path& file) { return dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL) != nullptr; };
  if (!opens(api_->folder() / builtins) && std::ranges::none_of(library_candidates(near, builtins), opens))
    throw Error(
        fmt::format("NVRTC needs {}, which is not in {}. Install it again.", builtins, api_->folder().string()));
  includes_ = curand_include_folders(near);
}

const Compiler& Compiler::installed() {
  static const Compiler found(toolkit_roots());
  return found;
}

void Compiler::require_support_for(int architecture) const {
  int count = 0;
  api_->check(api_->GetNumSupportedArchs(&count));
  std::vector<int> supported(count);
  api_->check(api_->GetSupportedArchs(supported.data()));
  if (std::ranges::count(supported, architecture) > 0) return;
  throw Error(fmt::format("The GPU is sm_{}, for which NVRTC {} cannot compile. Set CUDA_HOME to a newer toolkit.",
                          architecture, api_->version_text()));
}

std::vector<std::string> Compiler::options(int version, int architecture) {
  std::vector<std::string> options{fmt::format("--gpu-architecture=sm_{}", architecture),
                                   "--std=c++17",
                                   "--fmad=false",
                                   "--device-as-default-execution-space",
                                   "--no-source-include",  // which would be the working directory
                                   "--disable-warnings",
                                   "--ptxas-options=-v"};
  // A hit in NVRTC's own cache prints no log, and the kernel cache leaves it nothing to save. Before 12.9 it has none.
  if (version >= 12090) options.emplace_back("--no-cache");
  return options;
}

Compiled Compiler::compile(const std::string& source, int architecture) const {
  const Api& api = *api_;
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : embedded_headers()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  std::vector<std::string> all_options = options(api.version(), architecture);
  for (const fs::path& folder : includes_) all_options.push_back("--include-path=" + folder.string());
  if (includes_.empty()) all_options.emplace_back("--define-macro=MONTEGRAD_WITHOUT_CURAND");
  std::vector<const char*> arguments;
  arguments.reserve(all_options.size());
  for (const std::string& option : all_options) arguments.push_back(option.c_str());

  nvrtcProgram program = nullptr;
  api.check(api.CreateProgram(&program, source.c_str(), "model.cu", static_cast<int>(names.size()), texts.data(),
                              names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(api.DestroyProgram)> owner(&program, api.DestroyProgram);
  const auto read = [&](auto size_of, auto copy_to) {
    std::size_t size = 0;
    api.check(size_of(program, &size));
    std::string bytes(size, '\0');
    api.check(copy_to(program, bytes.data()));
    return bytes;
  };
  const nvrtcResult status = api.CompileProgram(program, static_cast<int>(arguments.size()), arguments.data());
  std::string log = read(api.GetProgramLogSize, api.GetProgramLog);
  std::erase(log, '\0');
  api.check(status, log);
  return {read(api.GetCUBINSize, api.GetCUBIN), log};
}

std::string Compiler::identity(int architecture) const {
  std::string text = fmt::format("{} {} {}\n", api_->file.string(), api_->version(), includes_.empty());
  for (const std::string& option : options(api_->version(), architecture)) text += option + '\n';
  for (const Header& header : embedded_headers()) text += header.text;
  return text;
}

std::string Compiler::note() const {
  return includes_.empty()
             ? "cuRAND's headers were not found, so the kernel has its own Philox, which gives the same noise."
             : "";
}

}  // namespace montegrad::cuda
