#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"

// Opening things whose modes keep even their owner out. A process without capabilities, as most
// guests are, lends itself the permission and gives it back. No symbolic link is followed.
namespace berth::tree {

// Does not wait, whatever `name` turns out to be.
Result<UniqueFd> open_to_read(int dir, const std::string& name);

// Whether any process has the file open or mapped for writing; nothing if the kernel will not say.
// Ignores SIGIO from then on.
std::optional<bool> has_writer(int file);

// A folder that can be listed and searched for as long as this lives.
class OpenFolder {
 public:
  static Result<OpenFolder> open(int dir, const std::string& name);

  // `root` and each folder down to `path`, which may be longer than the kernel takes at once.
  static Result<std::vector<OpenFolder>> open_way(int root, std::string_view path);

  OpenFolder(OpenFolder&&) noexcept = default;
  OpenFolder& operator=(OpenFolder&&) = delete;
  ~OpenFolder();

  [[nodiscard]] int get() const { return handle_.get(); }

 private:
  explicit OpenFolder(UniqueFd handle) : handle_(std::move(handle)) {}

  UniqueFd handle_;  // O_PATH
  std::optional<mode_t> mode_to_restore_;
};

}  // namespace berth::tree
