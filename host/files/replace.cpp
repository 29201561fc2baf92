#include "host/files/replace.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "montegrad/error.hpp"

namespace montegrad::files {
namespace {

namespace fs = std::filesystem;

void require_done(bool is_done) {
  if (!is_done) throw std::system_error(errno, std::generic_category());
}

class Descriptor {
 public:
  Descriptor(const fs::path& path, int flags) : number_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    require_done(number_ >= 0);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = ::write(number_, bytes.data(), bytes.size());
      require_done(written >= 0 || errno == EINTR);
      if (written > 0) bytes.remove_prefix(written);
    }
  }
  bool flush_to_disk() const { return ::fsync(number_) == 0; }

 private:
  int number_;
};

}  // namespace

void replace(const fs::path& path, const std::function<void(const Write&)>& fill) try {
  const fs::path target = fs::weakly_canonical(fs::absolute(path));  // a link keeps its place
  const fs::file_status old = fs::status(target);
  if (fs::exists(old) && !fs::is_regular_file(old))
    throw Error(fmt::format("Cannot write {}: it is a folder or a device. Name an ordinary file.", path.string()));
  const fs::path draft = target.parent_path() / fmt::format(".montegrad-{:08x}.partial", std::random_device()());
  const Descriptor folder(target.parent_path(), O_RDONLY | O_DIRECTORY), file(draft, O_WRONLY | O_CREAT | O_EXCL);
  try {
    if (fs::exists(old)) fs::permissions(draft, old.permissions());
    fill([&](std::string_view bytes) { file.write(bytes); });
    require_done(file.flush_to_disk());
    fs::rename(draft, target);
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
  static_cast<void>(folder.flush_to_disk());  // some file systems cannot, and either file is whole
} catch (const std::system_error& error) {
  throw Error(
      fmt::format("Cannot write {}: {}. Any file of that name is as it was.", path.string(), error.code().message()));
}

}  // namespace montegrad::files
