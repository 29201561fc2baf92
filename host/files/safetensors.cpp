#include "host/files/safetensors.hpp"

#include <fmt/core.h>

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cerrno>
#include <nlohmann/json.hpp>

#include "host/files/replace.hpp"
#include "montegrad/error.hpp"

namespace montegrad::files {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little);
constexpr std::uint64_t length_bytes = 8, longest_header = 100'000'000;  // as the format says

template <class T>
std::string_view bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// 0 unless it is a floating-point type that is read.
std::uint64_t element_bytes(const std::string& type) {
  return type == "F64" ? 8 : type == "F32" ? 4 : type == "F16" || type == "BF16" ? 2 : 0;
}

Shape sizes_in(const json& list, const std::string& name) {
  if (!list.is_array() || !std::ranges::all_of(list, [](const json& x) { return x.is_number_unsigned(); }))
    throw Error(fmt::format("the sizes of tensor {} are not whole numbers, so it is damaged", name));
  return list.get<Shape>();
}

bool fills(const Shape& shape, std::uint64_t element, std::uint64_t bytes) {
  if (std::ranges::count(shape, 0) > 0) return bytes == 0;
  for (const std::uint64_t side : shape) {
    if (side > bytes / element) return false;
    element *= side;
  }
  return element == bytes;
}

TensorFile::Entry entry_of(const std::string& name, const json& fields, std::uint64_t start, std::uint64_t data_bytes) {
  const Shape offsets = sizes_in(fields.at("data_offsets"), name);
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    throw Error(fmt::format("the offsets of tensor {} are out of order, so it is damaged", name));
  if (offsets[1] > data_bytes)
    throw Error(fmt::format("it is truncated: tensor {} ends at byte {} of {}", name, offsets[1], data_bytes));
  TensorFile::Entry entry{sizes_in(fields.at("shape"), name), fields.at("dtype").get<std::string>(), start + offsets[0],
                          start + offsets[1]};
  const std::uint64_t element = element_bytes(entry.type);
  if (element != 0 && !fills(entry.shape, element, entry.end - entry.begin))
    throw Error(fmt::format("the shape of tensor {} does not match its bytes, so it is damaged", name));
  return entry;
}

}  // namespace

void write_tensors(const std::filesystem::path& path, const std::map<std::string, TensorView>& tensors,
                   const Metadata& metadata) {
  json header{{"__metadata__", metadata}};
  for (std::uint64_t offset = 0; const auto& [name, tensor] : tensors) {
    const std::uint64_t end = offset + tensor.values.size_bytes();
    header[name] = {{"dtype", "F64"}, {"shape", tensor.shape}, {"data_offsets", {std::exchange(offset, end), end}}};
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const json::exception& error) {
    throw Error(fmt::format("Cannot write {}: a name is not UTF-8 ({}). Rename it.", path.string(), error.what()));
  }
  text.append(-text.size() % length_bytes, ' ');
  const std::uint64_t length = text.size();
  replace(path, [&](const Write& write) {
    write(bytes_of(std::span(&length, 1)));
    write(text);
    for (const auto& [name, tensor] : tensors) write(bytes_of(tensor.values));
  });
}

TensorFile::TensorFile(const std::filesystem::path& path) {
  std::error_code failure;
  const std::uint64_t size = std::filesystem::file_size(path, failure);
  if (failure) throw Error(failure.message());
  file_.open(path, std::ios::binary);
  if (!file_) throw Error(std::generic_category().message(errno));
  try {
    read_header(size);
  } catch (const json::exception& error) {
    throw Error(fmt::format("its header is not that of a safetensors file ({})", error.what()));
  }
}

void TensorFile::read_header(std::uint64_t file_size) {
  if (file_size <= length_bytes)
    throw Error(fmt::format("it is truncated, or no safetensors file: it has {} bytes", file_size));
  std::uint64_t length = 0;
  read_bytes(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > longest_header || file_.peek() != '{') throw Error("it is not a safetensors file");
  if (length > file_size - length_bytes)
    throw Error(fmt::format("it is truncated: its header has {} bytes, and the file {}", length, file_size));
  std::string text(length, ' ');
  read_bytes(length_bytes, std::as_writable_bytes(std::span(text)));
  const json header = json::parse(text, [](int depth, json::parse_event_t /*event*/, const json& /*parsed*/) {
    if (depth > 4) throw Error("its header is nested more deeply than that of a safetensors file");
    return true;
  });

  const std::uint64_t start = length_bytes + length;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> spans{{start, start}, {file_size, file_size}};
  for (const auto& [name, fields] : header.get_ref<const json::object_t&>()) {
    if (name == "__metadata__") {
      if (!fields.is_null()) metadata = fields.get<Metadata>();
      continue;
    }
    const Entry& entry = entries[name] = entry_of(name, fields, start, file_size - start);
    spans.emplace_back(entry.begin, entry.end);
  }
  std::ranges::sort(spans);
  if (std::ranges::adjacent_find(spans, [](const auto& a, const auto& b) { return a.second != b.first; }) !=
      spans.end())
    throw Error("its tensors overlap or leave a gap, so it is damaged");
}

void TensorFile::read_bytes(std::uint64_t from, std::span<std::byte> to) {
  file_.seekg(static_cast<std::streamoff>(from));
  if (!file_.read(reinterpret_cast<char*>(to.data()), std::ssize(to))) throw Error("reading it failed part of the way");
}

std::vector<double> TensorFile::read(const std::string& name) {
  const Entry& entry = entries.at(name);
  const auto read_as = [&]<class T>(T /*type*/) {
    std::vector<T> stored((entry.end - entry.begin) / sizeof(T));
    read_bytes(entry.begin, std::as_writable_bytes(std::span(stored)));
    return std::vector<double>(stored.begin(), stored.end());
  };
  if (entry.type == "F64") return read_as(0.0);
  if (entry.type == "F32") return read_as(0.0F);
  if (entry.type == "F16") return read_as(Eigen::half(0));
  if (entry.type == "BF16") return read_as(Eigen::bfloat16(0));
  throw Error(fmt::format("tensor {} has the type {}; it must be F64, F32, F16 or BF16", name, entry.type));
}

}  // namespace montegrad::files
