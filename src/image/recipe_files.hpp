#pragma once

#include <string>
#include <string_view>
#include <vector>

// The commands, for root to run, that stand for COPY, ADD and WORKDIR. They need a POSIX shell, and
// either coreutils and tar or BusyBox.
namespace berth::image {

// `path` from `folder` unless it is absolute, without ".", ".." or a slash at the end.
std::string absolute_path(std::string_view folder, std::string_view path);

struct FileCopy {
  std::string context;
  std::vector<std::string> sources;  // Within the context. They may have wildcards.
  std::string working_directory;
  std::string destination;
  std::string owner;  // As --chown takes it, or empty.
  std::string mode;   // As --chmod takes it, or empty.
  bool unpacks_archives = false;
};

// A folder that exists keeps its mode and owner, unless it lies beneath the destination and `mode`
// or `owner` is given.
std::vector<std::string> command_to_copy(const FileCopy& copy);

// `owner`, if not empty, gets the folders that were missing.
std::vector<std::string> command_to_make_folder(const std::string& path, const std::string& owner);

}  // namespace berth::image
