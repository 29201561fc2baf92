// The safetensors format: the length of a JSON header, that header, and then each tensor's bytes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace montegrad::files {

using Shape = std::vector<std::uint64_t>;
using Metadata = std::map<std::string, std::string>;

struct TensorView {
  Shape shape;
  std::span<const double> values;
};

/// As F64. The same tensors always give the same bytes.
void write_tensors(const std::filesystem::path& path, const std::map<std::string, TensorView>& tensors,
                   const Metadata& metadata);

/// It reads the header, and throws an Error that gives the cause alone unless all its sizes fit the file.
class TensorFile {
 public:
  struct Entry {
    Shape shape;
    std::string type;
    std::uint64_t begin = 0, end = 0;  // in the file
  };

  explicit TensorFile(const std::filesystem::path& path);

  /// Of a floating-point tensor.
  std::vector<double> read(const std::string& name);

  std::map<std::string, Entry> entries;
  Metadata metadata;

 private:
  void read_header(std::uint64_t file_size);
  void read_bytes(std::uint64_t from, std::span<std::byte> to);

  std::ifstream file_;
};

}  // namespace montegrad::files
