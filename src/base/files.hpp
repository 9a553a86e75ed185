#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "base/units.hpp"

// Blocking file-system calls. `dir` is the folder that a relative path starts from, or AT_FDCWD.
// Every descriptor is close-on-exec, and every error names the path.
namespace berth {

Result<UniqueFd> open_at(int dir, const std::string& path, int flags, mode_t mode = 0);
Result<UniqueFd> open_directory(int dir, const std::string& path);

// openat2, for paths that someone else controls. `resolve` holds RESOLVE_* flags.
Result<UniqueFd> open_resolved(int dir, const std::string& path, int flags, std::uint64_t resolve,
                               mode_t mode = 0);

// Reads a regular file; anything else, which could block for ever, is refused.
Result<std::string> read_file(int dir, const std::string& path, std::size_t limit = mib);
Result<> write_file(int dir, const std::string& path, std::string_view content, mode_t mode = 0644);

// Writes to a kernel control file, which must exist already.
Result<> write_setting(int dir, const std::string& path, std::string_view value);

Result<std::string> read_link(int dir, const std::string& path);
bool exists(int dir, const std::string& path);

// Both succeed if the folder is there already.
Result<> make_directory(int dir, const std::string& path, mode_t mode = 0755);
Result<> make_directories(int dir, const std::string& path, mode_t mode = 0755);

// Visits each name in a folder but "." and "..", in no order.
Result<> for_each_name(int dir, const std::function<void(std::string_view)>& visit);
Result<std::vector<std::string>> sorted_names(int dir);

// Removes a file, or a folder of any depth, without following a symbolic link. Opens up folders
// whose owner cannot write to them. Succeeds if there is nothing to remove.
Result<> remove_tree(int dir, const std::string& path);

// A new name for something that is being made beside what it will replace.
std::string staging_name();
bool is_staging_name(std::string_view name);

// "a/b/" is "b" in "a"; "b" is "b" in "."; "/" is "." in "/".
struct PathParts {
  std::string parent;
  std::string name;
};
PathParts split_path(std::string_view path);

// Whether `path` is `folder` or lies in it, going by the text alone.
bool is_within(std::string_view path, std::string_view folder);

}  // namespace berth
