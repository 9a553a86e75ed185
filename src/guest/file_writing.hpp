#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

// Changes to files that happen whole or not at all.
namespace berth::guest {

// A file's next content, unseen until it is published.
class StagedFile {
 public:
  // Makes the parent folders, follows symbolic links as a shell's `>` does, and fails now if the
  // file may not be written. Without `mode` the file keeps its own.
  static Result<StagedFile> create(const std::string& path, std::optional<std::uint32_t> mode);

  StagedFile(StagedFile&& other) noexcept = default;
  StagedFile& operator=(StagedFile&&) = delete;
  ~StagedFile();

  Result<> fill_from(int input);
  Result<> fill_with(std::string_view bytes);
  Result<> set_attribute(const std::string& name, std::string_view value);
  Result<> publish();

 private:
  StagedFile() = default;

  std::string path_;
  UniqueFd folder_;
  UniqueFd file_;
  std::string name_;
  std::string staged_name_;
  bool named_ = false;
  mode_t mode_ = 0644;
};

// The end of a worker's input may only mean that the guest has died. This waits for its word that
// the input was whole.
Result<> await_confirmation();

// Renames, or copies and then removes if the two paths are on different mounts.
Result<> move_path(const std::string& from, const std::string& to);

Result<> require_regular_file(const std::string& path, const struct stat& status,
                              std::string_view verb);

}  // namespace berth::guest
