#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/fd.hpp"

// Opening things whose modes keep even their owner out. A process without capabilities, as most
// guests are, lends itself the permission and gives it back. Neither follows a symbolic link.
namespace berth::tree {

// Does not wait, whatever `name` turns out to be.
Result<UniqueFd> open_to_read(int dir, const std::string& name);

// A folder that can be listed and searched for as long as this lives.
class OpenFolder {
 public:
  static Result<OpenFolder> open(int dir, const std::string& name);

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
