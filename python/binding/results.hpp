#pragma once

#include "python/binding/bridge.hpp"

namespace montegrad::python {

nb::list reports_of(const std::vector<DrawReport>& draws);
nb::tuple as_python(const History& history);
nb::tuple as_python(const Comparison& comparison);

inline nb::bytes as_bytes(const std::string& bytes) { return nb::bytes(bytes.data(), bytes.size()); }

inline std::filesystem::path path_of(const nb::bytes& encoded) {
  std::string path(encoded.c_str(), encoded.size());
  if (path.find('\0') != std::string::npos) fail("the path has a null character, which no file's name may.");
  return path;
}

}  // namespace montegrad::python
