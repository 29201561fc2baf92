#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "host/backends/cuda/compiler/toolkit.hpp"

namespace montegrad::cuda {

struct Header {
  const char* name;
  const char* text;
};

/// The files of kernels/ that generated source includes. The build embeds them.
std::span<const Header> embedded_headers();

struct Compiled {
  std::string cubin;
  std::string log;  // with ptxas's count of registers and spills
};

/// NVRTC, which needs no GPU or driver. An architecture is 90 for sm_90, and a version 12080 for 12.8.
class Compiler {
 public:
  /// Throws Error if none of the roots has NVRTC, and nor has the system.
  explicit Compiler(const Paths& roots);
  /// That of `toolkit_roots()`.
  static const Compiler& installed();

  void require_support_for(int architecture) const;
  Compiled compile(const std::string& source, int architecture) const;
  /// Everything but the source that decides the cubin.
  std::string identity(int architecture) const;
  /// What is missing from the toolkit, if anything is.
  std::string note() const;

  static std::vector<std::string> options(int version, int architecture);

 private:
  struct Api;
  std::shared_ptr<const Api> api_;
  Paths includes_;
};

}  // namespace montegrad::cuda
